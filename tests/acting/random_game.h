#ifndef TESTS_ACTING_RANDOM_GAME_H_
#define TESTS_ACTING_RANDOM_GAME_H_

#include <algorithm>
#include <cstdint>
#include <ostream>
#include <utility>
#include <vector>

#include "actor/envs/environment.h"
#include "common/spec/agents.h"
#include "common/spec/spec.h"
#include "common/spec/tape_layout.h"

namespace reprise {

// One of an agent's own steps. Only the first word of an action is kept.
struct Move {
  float seen = 0;
  bool first = false;
  int standing = 0;
  int32_t previous_action = kNoAction;
  // Both 0 unless it is running.
  int32_t action = 0;
  float reward = 0;

  bool operator==(const Move&) const = default;
  friend std::ostream& operator<<(std::ostream& out, const Move& move) {
    return out << "seen " << move.seen << " first " << move.first << " standing " << move.standing << " actions "
               << move.previous_action << " " << move.action << " reward " << move.reward << "\n";
  }
};

// Agents join late, die early, move in any order, and are paid whether they move, wait or are dead. It keeps the books:
// what each seat's tape must hold. Every key is random, and so are the masks.
class RandomGame {
 public:
  struct Seat {
    enum { kComing, kPlaying, kGone } life = kComing;
    bool is_moving = false;
    bool has_moved = false;
    // Before its first move.
    float owed = 0;
    float paid = 0;
    std::vector<Move> moves;
  };

  static v1::EnvironmentSpec Spec(int agents, bool turn_based) {
    v1::EnvironmentSpec spec = SingleAgentSpec(4, v1::DATA_TYPE_FLOAT32, {1});
    spec.set_agent_count(agents);
    spec.set_turn_based(turn_based);
    return spec;
  }

  // Every copy's episode ends at the last of its `steps`.
  RandomGame(const v1::EnvironmentSpec& spec, int copies, int steps, uint64_t seed)
      : seats(copies, std::vector<Seat>(spec.agent_count())), spec_(spec), steps_left_(copies, steps), random_(seed) {}

  void operator()(int copy, absl::Span<const int32_t> actions, const CopyStep& out) {
    std::vector<Seat>& table = seats[copy];
    const int left = --steps_left_[copy];
    const bool is_over = !actions.empty() && left != 1 && (left == 0 || OneIn(7));
    if (actions.empty()) {
      for (Seat& seat : table) seat = {.paid = seat.paid, .moves = std::move(seat.moves)};
      table[random_.Below(spec_.agent_count())].life = Seat::kPlaying;
    }
    int mover = 0;
    do mover = random_.Below(spec_.agent_count());
    while (table[mover].life != Seat::kPlaying);

    Scramble(out);
    for (int agent = 0; agent < spec_.agent_count(); ++agent) {
      Seat& seat = table[agent];
      if (seat.life == Seat::kComing && OneIn(2)) seat.life = Seat::kPlaying;
      if (seat.is_moving) seat.moves.back().action = actions[agent * ActionWords(spec_)];
      if (!actions.empty() && seat.life != Seat::kComing) Pay(seat, agent, out);
      seat.is_moving = false;
      out.present()[agent] = seat.life == Seat::kPlaying;
      if (seat.life != Seat::kPlaying) continue;
      if (is_over || (agent != mover && OneIn(10))) {
        out.End(OneIn(3) ? v1::STANDING_TRUNCATED : v1::STANDING_TERMINATED, agent);
        seat.life = Seat::kGone;
      } else if (spec_.turn_based() && agent != mover && !OneIn(8)) {
        out.Wait(agent);
        continue;
      }
      Show(seat, agent, out);
    }
  }

  // For each copy.
  std::vector<std::vector<Seat>> seats;

 private:
  bool OneIn(int count) { return random_.Below(count) == 0; }

  void Scramble(const CopyStep& out) {
    for (int key = 0; key < spec_.observations_size(); ++key) {
      const v1::TensorSpec& tensor = spec_.observations(key).tensor();
      for (int64_t i = 0; i < spec_.agent_count() * ElementCount(tensor); ++i) {
        if (tensor.data_type() == v1::DATA_TYPE_UINT8) {
          out.observation<uint8_t>(key)[i] = random_.Below(256);
        } else {
          out.observation<float>(key)[i] = 4 * random_.Uniform() - 2;
        }
      }
    }
    std::ranges::generate(out.legal(), [&] { return OneIn(2); });
  }

  void Pay(Seat& seat, int agent, const CopyStep& out) {
    const auto reward = static_cast<float>(random_.Below(7) - 3);
    out.Pay(reward, agent);
    seat.paid += reward;
    if (seat.life == Seat::kGone) return;
    if (seat.has_moved) {
      seat.moves.back().reward += reward;
    } else if (spec_.turn_based()) {
      seat.owed += reward;
    }
  }

  void Show(Seat& seat, int agent, const CopyStep& out) {
    seat.is_moving = seat.life == Seat::kPlaying;
    seat.moves.push_back({.seen = out.observation<float>()[agent],
                          .first = !seat.has_moved,
                          .standing = out.standings()[agent],
                          .previous_action = seat.has_moved ? seat.moves.back().action : kNoAction,
                          .reward = seat.is_moving ? std::exchange(seat.owed, 0) : 0});
    seat.has_moved = true;
    uint8_t* legal = &out.legal()[agent * MaskWidth(spec_)];
    const v1::ActionSpec actions = ActionsOf(spec_, agent);
    for (const int count : actions.choices()) std::exchange(legal, legal + count)[random_.Below(count)] = 1;
  }

  const v1::EnvironmentSpec spec_;
  std::vector<int> steps_left_;
  Random random_;
};

}  // namespace reprise

#endif  // TESTS_ACTING_RANDOM_GAME_H_
