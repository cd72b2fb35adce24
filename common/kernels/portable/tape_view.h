#ifndef COMMON_KERNELS_PORTABLE_TAPE_VIEW_H_
#define COMMON_KERNELS_PORTABLE_TAPE_VIEW_H_

#include <cstdint>

#include "common/kernels/portable/lanes.h"

namespace reprise::kernels {

// v1::Standing and v1::DataType, for code that cannot see Protocol Buffers.
enum Standing : uint8_t { kRunning = 1, kTerminated, kTruncated, kWaiting };
enum class Element : uint8_t {
  kBool = 1,
  kUint8,
  kInt8,
  kUint16,
  kInt16,
  kUint32,
  kInt32,
  kUint64,
  kInt64,
  kFloat32,
  kFloat64
};

// Calls `function` with `data` as a typed pointer.
template <typename Function>
REPRISE_PORTABLE void WithElements(const void* data, Element element, Function function) {
  switch (element) {
    case Element::kBool:
    case Element::kUint8:
      return function(static_cast<const uint8_t*>(data));
    case Element::kInt8:
      return function(static_cast<const int8_t*>(data));
    case Element::kUint16:
      return function(static_cast<const uint16_t*>(data));
    case Element::kInt16:
      return function(static_cast<const int16_t*>(data));
    case Element::kUint32:
      return function(static_cast<const uint32_t*>(data));
    case Element::kInt32:
      return function(static_cast<const int32_t*>(data));
    case Element::kUint64:
      return function(static_cast<const uint64_t*>(data));
    case Element::kInt64:
      return function(static_cast<const int64_t*>(data));
    case Element::kFloat32:
      return function(static_cast<const float*>(data));
    case Element::kFloat64:
      return function(static_cast<const double*>(data));
  }
}

// Some consecutive steps of a batch of windows. Columns lie as replay delivers them, [items, window, agents, ...],
// and the model works on [steps, sequences, ...], where a sequence is one agent of one item. Kernels convert as they
// read, so a batch is never transposed.
struct TapeView {
  int items = 0;
  int window = 0;
  int agents = 1;
  int begin = 0;
  int steps = 0;
  // If set, the sequences are these `start_count` and no others. Each is given as an index into the columns, from which
  // `begin` and its steps count on.
  const int32_t* starts = nullptr;
  int start_count = 0;

  int mask_width = 1;
  int action_words = 1;
  const uint8_t* legal = nullptr;
  const uint8_t* present = nullptr;
  const uint8_t* first = nullptr;
  const uint8_t* standing = nullptr;
  const int32_t* action = nullptr;
  const float* reward = nullptr;

  REPRISE_PORTABLE int sequences() const { return starts == nullptr ? items * agents : start_count; }
  REPRISE_PORTABLE int64_t size() const { return int64_t{steps} * sequences(); }

  // An index into the columns. The step after it is `agents` further on.
  REPRISE_PORTABLE int64_t At(int step, int sequence) const {
    if (starts != nullptr) return starts[sequence] + int64_t{begin + step} * agents;
    const int item = agents == 1 ? sequence : sequence / agents;
    return (int64_t{item} * window + begin + step) * agents + (sequence - item * agents);
  }
  // The same for an index into [steps, sequences].
  REPRISE_PORTABLE int64_t At(int index) const { return At(index / sequences(), index % sequences()); }

  REPRISE_PORTABLE bool Acts(int64_t at) const { return (present[at] != 0) & (standing[at] == kRunning); }
  // Whether the row's value counts in a return that ends there.
  REPRISE_PORTABLE bool Bootstraps(int64_t at) const { return (present[at] != 0) & (standing[at] != kTerminated); }

  // Kept within its `count`, whatever a row where nobody acts may hold.
  REPRISE_PORTABLE int Choice(int64_t at, int choice, int count) const {
    const int32_t value = action[at * action_words + choice];
    return value >= 0 && value < count ? value : 0;
  }

  // A sequence for each item, whose one slot is a whole row. It has no columns of its own.
  TapeView WholeRows() const { return {.items = items, .window = window, .begin = begin, .steps = steps}; }

  TapeView Steps(int from, int count) const {
    TapeView part = *this;
    part.begin += from;
    part.steps = count;
    return part;
  }
};

}  // namespace reprise::kernels

#endif  // COMMON_KERNELS_PORTABLE_TAPE_VIEW_H_
