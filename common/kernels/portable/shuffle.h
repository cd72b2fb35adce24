#ifndef COMMON_KERNELS_PORTABLE_SHUFFLE_H_
#define COMMON_KERNELS_PORTABLE_SHUFFLE_H_

#include <cstdint>

#include "common/base/seed.h"
#include "common/kernels/portable/adam.h"
#include "common/kernels/portable/lanes.h"
#include "common/kernels/portable/tape_view.h"

namespace reprise::kernels {

// A permutation of 0 to count - 1 that needs no memory: a Feistel network, applied until it lands in that range.
REPRISE_PORTABLE uint32_t Shuffled(uint32_t index, uint32_t count, uint64_t key) {
  constexpr int kRounds = 6;
  int half = 2;
  while ((uint64_t{1} << (2 * half)) < count) ++half;
  const uint32_t mask = (1U << half) - 1;
  do {
    uint32_t left = index >> half;
    uint32_t right = index & mask;
    for (uint64_t round = 0; round < kRounds; ++round) {
      const auto mixed = static_cast<uint32_t>(left ^ (DeriveSeed(key, round << 32 | right) & mask));
      left = right;
      right = mixed;
    }
    index = left << half | right;
  } while (index >= count);
  return index;
}

// Which part of a batch of rollouts is at which place in an epoch.
struct SequenceOrder {
  struct Sequence {
    int item;
    // Counted in sequences.
    int part;
  };

  int items;
  int sequences;
  uint64_t seed;
  int epoch;

  REPRISE_PORTABLE Sequence At(int place, int64_t updates) const {
    const auto sequence = static_cast<int>(Shuffled(place, sequences, DeriveSeed(DeriveSeed(seed, updates), epoch)));
    return {sequence % items, sequence / items};
  }
};

// Lists one minibatch's sequences for one network.
struct PickSequences {
  using Chunk = Chunks<32>;

  SequenceOrder order;
  const StepState* state;
  int first_place;
  int places;
  int sequence_rows;
  // The network's view of the whole batch, whose sequences are [items, members].
  TapeView tape;
  // Both [places, members]: for TapeView::starts, and into recurrent states that lie as [parts, items, members].
  int32_t* starts;
  int32_t* state_rows;

  int64_t rows() const { return Chunk::Count(places); }

  template <typename Lanes>
  REPRISE_PORTABLE void operator()(int64_t row, Lanes lanes) const {
    const int members = tape.sequences() / tape.items;
    for (int i = lanes.index; i < Chunk::Size(row, places); i += Lanes::kCount) {
      const auto place = static_cast<int>(Chunk::Begin(row) + i);
      const auto [item, part] = order.At(first_place + place, state->updates);
      for (int member = 0; member < members; ++member) {
        const int sequence = item * members + member;
        starts[place * members + member] = static_cast<int32_t>(tape.At(part * sequence_rows - tape.begin, sequence));
        state_rows[place * members + member] = part * tape.sequences() + sequence;
      }
    }
  }
};

}  // namespace reprise::kernels

#endif  // COMMON_KERNELS_PORTABLE_SHUFFLE_H_
