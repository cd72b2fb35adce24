// Solve a linear equation by changing a candidate for its unknown, one move at a time (see puzzle.h).
//
// A move earns the fall in the size of the residual, as a share of its first size, and 10 / (1 + t) more if move t
// solves the equation. A move to a candidate that is too large or undefined ends the episode with -1. An episode that
// solves in t moves returns 1 + 10 / (1 + t), and any other less than 1. Three moves always suffice, for 3.5.
#include <algorithm>
#include <array>
#include <memory>
#include <string>
#include <vector>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "actor/envs/equation/puzzle.h"
#include "include/reprise_plugin.h"

namespace reprise::equation {
namespace {

constexpr float kSolvingBonus = 10;

enum Key : uint8_t { kNodes, kNumbers, kAdjacency };

std::string TextArgument(const RepriseArguments& arguments, const char* name, const char* otherwise) {
  const char* text = arguments.get(arguments.host, name);
  return text == nullptr ? otherwise : text;
}

int IntegerArgument(const RepriseArguments& arguments, const char* name, int otherwise, int least, int most) {
  const char* text = arguments.get(arguments.host, name);
  int value = otherwise;
  if (text == nullptr || (absl::SimpleAtoi(text, &value) && value >= least && value <= most)) return value;
  throw std::invalid_argument(absl::StrCat("argument '", name, "' must be a whole number from ", least, " to ", most));
}

Puzzle ReadPuzzle(const RepriseArguments& arguments) {
  const std::string text = TextArgument(arguments, "equation", "a0*x + a1 = 0");
  try {
    if (text.starts_with('[')) {
      throw AlgebraError(
          "YAML reads a list where a value starts with '- ' or '['. Write -x with no space, and use round brackets");
    }
    return {LinearEquation(text, TextArgument(arguments, "unknown", "x")),
            IntegerArgument(arguments, "max_nodes", 0, 1, kMostNodes)};
  } catch (const AlgebraError& error) {
    throw std::invalid_argument(absl::StrCat("cannot take env.args.equation: ", error.what()));
  }
}

// Points out the constants that may have been meant as products, such as "abx".
std::string DoubtfulConstants(const LinearEquation& equation) {
  std::string text;
  for (const Expression& symbol : equation.symbols) {
    const std::string name = Print(symbol);
    if (name.ends_with(Print(equation.unknown))) absl::StrAppend(&text, name, " is taken as one constant\n");
  }
  return text;
}

struct Task {
  explicit Task(const RepriseArguments& arguments)
      : puzzle(ReadPuzzle(arguments)),
        max_moves(IntegerArgument(arguments, "max_moves", 10, 3, 1000)),
        codes(puzzle.max_nodes(), puzzle.code_count()) {
    const int64_t nodes = puzzle.max_nodes();
    keys[kNodes] = {"nodes", REPRISE_INT32, 1, {nodes}, codes.data()};
    keys[kNumbers] = {"numbers", REPRISE_FLOAT32, 1, {nodes}};
    keys[kAdjacency] = {"adjacency", REPRISE_BOOL, 2, {nodes, nodes}};
  }

  Puzzle puzzle;
  const int max_moves;
  const std::vector<int32_t> codes;
  std::array<RepriseArraySpec, 3> keys{};
};

class Solver {
 public:
  explicit Solver(Task& task) : puzzle_(task.puzzle), max_moves_(task.max_moves) {}

  void Reset(const RepriseStep& out) {
    candidate_ = puzzle_.start();
    moves_ = 0;
    Observe(out);
  }

  void Step(int move, const RepriseStep& out) {
    const int size_before = candidate_->residual_size;
    candidate_ = puzzle_.After(*candidate_, move);
    last_move_ = move;
    ++moves_;
    Observe(out);
    const float fall = static_cast<float>(size_before - candidate_->residual_size) /
                       static_cast<float>(puzzle_.start()->residual_size);
    *out.rewards = stuck() ? -1 : fall + (solved() ? kSolvingBonus / static_cast<float>(1 + moves_) : 0);
    if (moves_ == max_moves_) *out.standings = REPRISE_TRUNCATED;
    if (stuck() || solved()) *out.standings = REPRISE_TERMINATED;
  }

  void Report(const RepriseInfos& infos) const {
    infos.add(infos.host, "solved", solved() ? 1 : 0);
    infos.add(infos.host, "dead_end", stuck() ? 1 : 0);
  }

  const char* Render() {
    const LinearEquation& equation = puzzle_.equation();
    text_ = moves_ == 0 ? absl::StrCat("Solve ", equation.written, "\n", DoubtfulConstants(equation), "Start: ")
                        : absl::StrCat("Move ", moves_, ", ", puzzle_.Describe(last_move_), ": ");
    if (stuck()) {
      absl::StrAppend(&text_, candidate_->dead_end, "\n");
    } else {
      const std::string guess = absl::StrCat(Print(equation.unknown), " = ", Print(candidate_->value));
      absl::StrAppend(&text_, guess, ", residual ", solved() ? "0" : Print(candidate_->residual), "\n");
      if (solved()) absl::StrAppend(&text_, "Solution: ", guess, " (checked by substitution)\n");
    }
    if (stuck() || (!solved() && moves_ == max_moves_)) text_ += "Not solved\n";
    return text_.c_str();
  }

 private:
  bool stuck() const { return !candidate_->dead_end.empty(); }
  bool solved() const { return !stuck() && candidate_->residual_size == 0; }

  void Observe(const RepriseStep& out) const {
    const int room = puzzle_.max_nodes();
    auto* codes = static_cast<int32_t*>(out.observations[kNodes]);
    auto* numbers = static_cast<float*>(out.observations[kNumbers]);
    auto* adjacency = static_cast<uint8_t*>(out.observations[kAdjacency]);
    std::fill_n(codes, room, 0);
    std::fill_n(numbers, room, 0.0F);
    std::fill_n(adjacency, room * room, uint8_t{0});
    for (int i = 0; i < candidate_->nodes.size(); ++i) {
      const auto [code, parent, number] = candidate_->nodes[i];
      codes[i] = code;
      numbers[i] = number;
      if (parent >= 0) adjacency[parent * room + i] = 1;
    }
  }

  Puzzle& puzzle_;
  const int max_moves_;
  std::shared_ptr<Candidate> candidate_;
  int moves_ = 0;
  int last_move_ = 0;
  std::string text_;
};

constexpr ReprisePlugin kPlugin = {
    .version = REPRISE_PLUGIN_VERSION,
    .open = [](const RepriseArguments* arguments, RepriseSpec* spec, void** shared) -> const char* {
      auto* task = new Task(*arguments);
      *shared = task;
      spec->observation_count = task->keys.size();
      spec->observations = task->keys.data();
      spec->actions = {.count = 1, .choices = &kMoves};
      return nullptr;
    },
    .create = [](void* shared, int32_t index, uint64_t seed, int32_t evaluation, void** copy) -> const char* {
      *copy = new Solver(*static_cast<Task*>(shared));
      return nullptr;
    },
    .reset = [](void* copy, const RepriseStep* out) -> const char* {
      static_cast<Solver*>(copy)->Reset(*out);
      return nullptr;
    },
    .step = [](void* copy, const RepriseActionWord* actions, const RepriseStep* out) -> const char* {
      static_cast<Solver*>(copy)->Step(actions->choice, *out);
      return nullptr;
    },
    .report = [](void* copy, const RepriseInfos* infos) -> const char* {
      static_cast<Solver*>(copy)->Report(*infos);
      return nullptr;
    },
    .render = [](void* copy, RepriseRendering* out) -> const char* {
      out->text = static_cast<Solver*>(copy)->Render();
      return nullptr;
    },
    .destroy = [](void* copy) { delete static_cast<Solver*>(copy); },
    .close = [](void* shared) { delete static_cast<Task*>(shared); },
};

}  // namespace
}  // namespace reprise::equation

const ReprisePlugin* RepriseGetPlugin() { return &reprise::equation::kPlugin; }
