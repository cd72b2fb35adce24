// An environment as a plugin. A sign at the start of a corridor says which way to turn at its end.
//
//   c++ -std=c++17 -O2 -shared -fPIC -I include examples/plugin/t_maze.cc -o t_maze.so
//   ./run train env.name=plugin:t_maze.so env.args.length=8 stop.eval_return=0.95
//
// Best return: 1. Without memory: 0.
#include <cstdint>
#include <cstdlib>
#include <random>
#include <string>

#include "reprise_plugin.h"

namespace {

enum Action : uint8_t { kForward, kLeft, kRight };

constexpr int32_t kActions = 3;
constexpr RepriseArraySpec kView = {"view", REPRISE_FLOAT32, 1, {2}, nullptr};

struct Settings {
  int length;
};

struct Maze {
  Maze(int length, uint64_t seed) : length(length), random(seed) {}

  void Observe(const RepriseStep& out) const {
    const bool at_junction = position == length;
    auto* view = static_cast<float*>(out.observations[0]);
    view[0] = position > 0 ? 0.0F : sign == kLeft ? -1.0F : 1.0F;
    view[1] = at_junction ? 1 : 0;
    out.legal[kForward] = at_junction ? 0 : 1;
    out.legal[kLeft] = out.legal[kRight] = at_junction ? 1 : 0;
  }

  int length;
  std::mt19937_64 random;
  Action sign = kLeft;
  int position = 0;
  bool success = false;
  std::string drawing;
};

const char* Open(const RepriseArguments* arguments, RepriseSpec* spec, void** shared) {
  const char* text = arguments->get(arguments->host, "length");
  char* end = nullptr;
  const int64_t length = std::strtol(text == nullptr ? "5" : text, &end, 10);
  if (*end != '\0' || length < 1 || length > 1000) return "length must be a whole number from 1 to 1000";
  *shared = new Settings{static_cast<int>(length)};
  spec->observation_count = 1;
  spec->observations = &kView;
  spec->actions.count = 1;
  spec->actions.choices = &kActions;
  return nullptr;
}

const char* Create(void* shared, int32_t /*index*/, uint64_t seed, int32_t /*evaluation*/, void** copy) {
  *copy = new Maze(static_cast<Settings*>(shared)->length, seed);
  return nullptr;
}

const char* Reset(void* copy, const RepriseStep* out) {
  Maze& maze = *static_cast<Maze*>(copy);
  maze.sign = maze.random() % 2 == 0 ? kLeft : kRight;
  maze.position = 0;
  maze.success = false;
  maze.Observe(*out);
  return nullptr;
}

const char* Step(void* copy, const RepriseActionWord* actions, const RepriseStep* out) {
  Maze& maze = *static_cast<Maze*>(copy);
  if (actions[0].choice == kForward) {
    ++maze.position;
  } else {
    maze.success = actions[0].choice == maze.sign;
    out->rewards[0] = maze.success ? 1 : -1;
    out->standings[0] = REPRISE_TERMINATED;
  }
  maze.Observe(*out);
  return nullptr;
}

const char* Report(void* copy, const RepriseInfos* infos) {
  infos->add(infos->host, "success", static_cast<Maze*>(copy)->success ? 1 : 0);
  return nullptr;
}

const char* Render(void* copy, RepriseRendering* out) {
  Maze& maze = *static_cast<Maze*>(copy);
  maze.drawing = (maze.sign == kLeft ? "L " : "R ") + std::string(maze.length, '.') + "T";
  maze.drawing[2 + maze.position] = maze.success ? '$' : '@';
  out->text = maze.drawing.c_str();
  return nullptr;
}

void Destroy(void* copy) { delete static_cast<Maze*>(copy); }
void Close(void* shared) { delete static_cast<Settings*>(shared); }

constexpr ReprisePlugin kPlugin = {REPRISE_PLUGIN_VERSION, Open, Create, Reset, Step, Report, Render, Destroy, Close};

}  // namespace

const ReprisePlugin* RepriseGetPlugin() { return &kPlugin; }
