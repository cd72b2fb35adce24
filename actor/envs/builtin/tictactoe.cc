// Tic-tac-toe. player_0 moves first, and action 3 r + c marks row r, column c. Each player sees a cell as 0 if it is
// empty, 1 if it is its own, and 2 if it is the other's. The winner gets 1 and the loser -1. Best play draws, for 0.
#include <algorithm>
#include <array>
#include <string>

#include "absl/strings/str_cat.h"
#include "actor/envs/builtin/list.h"

namespace reprise {
namespace {

constexpr int kCells = 9;
constexpr unsigned kFullBoard = (1U << kCells) - 1;
// An octal digit is a row.
constexpr std::array<unsigned, 8> kLines = {0007, 0070, 0700, 0111, 0222, 0444, 0421, 0124};
constexpr std::array<std::string_view, 2> kMarks = {"X", "O"};

class TicTacToe final : public Environment {
 public:
  void Reset(Random& random, const CopyStep& out) override {
    marked_ = {};
    mover_ = 0;
    Observe(out);
  }

  void Step(absl::Span<const int32_t> actions, Random& random, const CopyStep& out) override {
    marked_[mover_] |= 1U << actions[mover_];
    if (HasWon(mover_)) {
      out.Pay(1, mover_);
      out.Pay(-1, 1 - mover_);
    }
    mover_ = 1 - mover_;
    Observe(out);
  }

  std::optional<v1::Rendering> Render(const CopyStep& step) const override {
    std::string text;
    for (int cell = 0; cell < kCells; ++cell) {
      absl::StrAppend(&text, Has(0, cell) ? kMarks[0] : Has(1, cell) ? kMarks[1] : ".", cell % 3 == 2 ? "\n" : " ");
    }
    if (HasWon(1 - mover_)) return TextRendering(absl::StrCat(text, kMarks[1 - mover_], " wins\n\n"));
    return TextRendering(IsOver() ? text + "A draw\n\n" : absl::StrCat(text, kMarks[mover_], " to move\n\n"));
  }

 private:
  bool Has(int player, int cell) const { return (marked_[player] >> cell & 1) != 0; }
  bool HasWon(int player) const {
    return std::ranges::any_of(kLines, [&](unsigned line) { return (marked_[player] & line) == line; });
  }
  bool IsOver() const { return HasWon(1 - mover_) || (marked_[0] | marked_[1]) == kFullBoard; }

  void Observe(const CopyStep& out) const {
    for (int player = 0; player < 2; ++player) {
      for (int cell = 0; cell < kCells; ++cell) {
        const int32_t seen = Has(player, cell) ? 1 : Has(1 - player, cell) ? 2 : 0;
        out.observation<int32_t>()[player * kCells + cell] = seen;
        out.legal()[player * kCells + cell] = seen == 0 ? 1 : 0;
      }
    }
    out.Wait(1 - mover_);
    if (IsOver()) std::ranges::fill(out.standings(), uint8_t{v1::STANDING_TERMINATED});
  }

  std::array<unsigned, 2> marked_{};  // A bit for each cell.
  int mover_ = 0;
};

}  // namespace

EnvironmentKind DescribeTicTacToe(Arguments& arguments) {
  v1::EnvironmentSpec spec = SingleAgentSpec(kCells, v1::DATA_TYPE_INT32, {kCells}, 3);
  spec.set_agent_count(2);
  for (const char* name : {"player_0", "player_1"}) spec.add_agents()->set_name(name);
  spec.set_turn_based(true);
  spec.set_competitive(true);
  return {spec, std::make_unique<TicTacToe>};
}

}  // namespace reprise
