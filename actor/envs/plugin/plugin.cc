#include "actor/envs/plugin/plugin.h"

#include <dlfcn.h>

#include <cmath>
#include <deque>
#include <exception>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "actor/envs/plugin/plugin_spec.h"
#include "common/base/status.h"
#include "common/spec/spec.h"
#include "include/reprise_plugin.h"

namespace reprise {
namespace {

// A library in C++ may also throw.
template <typename Function, typename... Parameters>
absl::Status Call(Function function, Parameters... parameters) {
  try {
    const char* message = function(parameters...);
    return message == nullptr ? absl::OkStatus() : absl::InvalidArgumentError(message);
  } catch (const std::exception& exception) {
    return absl::InvalidArgumentError(exception.what());
  } catch (...) {
    return absl::InvalidArgumentError("the library threw something that is not a std::exception");
  }
}

struct Library {
  Library(const ReprisePlugin& functions, void* shared) : functions(functions), shared(shared) {}
  Library(const Library&) = delete;
  Library& operator=(const Library&) = delete;
  ~Library() {
    if (functions.close != nullptr) functions.close(shared);
  }

  const ReprisePlugin functions;
  void* const shared;
};

class PluginCopy final : public Environment {
 public:
  PluginCopy(std::shared_ptr<Library> library, std::vector<int> keys)
      : library_(std::move(library)), functions_(library_->functions), keys_(std::move(keys)) {}
  ~PluginCopy() override {
    if (created_ && functions_.destroy != nullptr) functions_.destroy(copy_);
  }

  void Start(int index, uint64_t seed, bool evaluation, const CopyStep& out) override {
    for (const int key : keys_) observations_.push_back(out.observation<void>(key));
    step_ = {observations_.data(), out.state<void>(),      out.legal().data(),
             out.rewards().data(), out.standings().data(), out.present().data()};
    created_ = Succeeds(out, functions_.create, library_->shared, index, seed, evaluation ? 1 : 0, &copy_);
  }

  void Reset(Random& random, const CopyStep& out) override { Succeeds(out, functions_.reset, copy_, &step_); }

  void Step(absl::Span<const int32_t> actions, Random& random, const CopyStep& out) override {
    Succeeds(out, functions_.step, copy_, reinterpret_cast<const RepriseActionWord*>(actions.data()), &step_);
  }

  void Report(const CopyStep& out) const override {
    if (functions_.report == nullptr) return;
    const RepriseInfos infos = {const_cast<CopyStep*>(&out), [](void* host, const char* name, double value) {
                                  const auto& step = *static_cast<const CopyStep*>(host);
                                  if (name == nullptr || *name == '\0') return step.Fail("an info has no name");
                                  if (std::isfinite(value)) step.AddInfo(name, value);
                                }};
    Succeeds(out, functions_.report, copy_, &infos);
  }

  std::optional<v1::Rendering> Render(const CopyStep& step) const override {
    RepriseRendering drawn = {};
    if (functions_.render == nullptr || !Succeeds(step, functions_.render, copy_, &drawn)) return std::nullopt;
    v1::Rendering rendering = TextRendering(drawn.text == nullptr ? "" : drawn.text);
    if (drawn.pixels == nullptr) return rendering;
    const int64_t area = int64_t{drawn.height} * drawn.width;
    if (drawn.height < 1 || drawn.width < 1 || area > kMaxTensorBytes / 3) {
      step.Fail(absl::StrCat("a picture cannot be ", drawn.height, " x ", drawn.width));
      return std::nullopt;
    }
    rendering.mutable_pixels()->assign(drawn.pixels, drawn.pixels + 3 * area);
    rendering.set_height(drawn.height);
    rendering.set_width(drawn.width);
    rendering.set_frames_per_second(drawn.frames_per_second);
    return rendering;
  }

 private:
  template <typename... Parameters>
  static bool Succeeds(const CopyStep& out, Parameters... parameters) {
    const absl::Status status = Call(parameters...);
    if (!status.ok()) out.Fail(status.message());
    return status.ok();
  }

  const std::shared_ptr<Library> library_;
  const ReprisePlugin& functions_;
  const std::vector<int> keys_;
  std::vector<void*> observations_;
  RepriseStep step_ = {};
  void* copy_ = nullptr;
  bool created_ = false;
};

absl::StatusOr<ReprisePlugin> FindFunctions(const std::filesystem::path& path) {
  std::error_code ignored;
  // Given a bare name, dlopen would search the system's folders.
  const std::filesystem::path file = std::filesystem::absolute(path, ignored);
  if (!std::filesystem::is_regular_file(file, ignored)) {
    return absl::NotFoundError(absl::StrCat("there is no file ", file.string()));
  }
  void* library = dlopen(file.c_str(), RTLD_NOW | RTLD_LOCAL);
  if (library == nullptr) return absl::InvalidArgumentError(absl::StrCat("cannot load the library: ", dlerror()));
  const auto entry = reinterpret_cast<decltype(&RepriseGetPlugin)>(dlsym(library, "RepriseGetPlugin"));
  if (entry == nullptr) {
    return absl::InvalidArgumentError("the library does not export RepriseGetPlugin, as reprise_plugin.h declares it");
  }
  const ReprisePlugin* functions = entry();
  if (functions == nullptr) return absl::InvalidArgumentError("RepriseGetPlugin returned NULL");
  if (functions->version != REPRISE_PLUGIN_VERSION) {
    return absl::FailedPreconditionError(absl::StrCat(
        "the library is for version ", functions->version, " of the plugin interface, and this is version ",
        REPRISE_PLUGIN_VERSION, "; rebuild it with this reprise_plugin.h"));
  }
  if (functions->open == nullptr || functions->create == nullptr || functions->reset == nullptr ||
      functions->step == nullptr) {
    return absl::InvalidArgumentError("the library must give all of open, create, reset and step");
  }
  return *functions;
}

// Keeps the strings that a library is handed.
struct ArgumentStore {
  static const char* Get(void* host, const char* name) {
    auto& store = *static_cast<ArgumentStore*>(host);
    std::optional<std::string> text = name == nullptr ? std::nullopt : store.arguments.Text(name);
    return text ? store.texts.emplace_back(*std::move(text)).c_str() : nullptr;
  }

  Arguments& arguments;
  std::deque<std::string> texts;
};

}  // namespace

absl::StatusOr<EnvironmentKind> LoadPlugin(const std::filesystem::path& path, Arguments& arguments) {
  ABSL_ASSIGN_OR_RETURN(const ReprisePlugin functions, FindFunctions(path));
  ArgumentStore store = {arguments};
  const RepriseArguments lookup = {&store, ArgumentStore::Get};
  RepriseSpec described = {.agent_count = 1};
  void* shared = nullptr;
  ABSL_RETURN_IF_ERROR(Call(functions.open, &lookup, &described, &shared));
  auto library = std::make_shared<Library>(functions, shared);
  ABSL_ASSIGN_OR_RETURN(PluginSpec read, ReadPluginSpec(described));
  return EnvironmentKind{std::move(read.spec),
                         [library, keys = read.keys] { return std::make_unique<PluginCopy>(library, keys); }};
}

}  // namespace reprise
