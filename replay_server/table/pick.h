// The selectors.
#ifndef REPLAY_SERVER_TABLE_PICK_H_
#define REPLAY_SERVER_TABLE_PICK_H_

#include <cstdint>
#include <random>
#include <vector>

#include "replay_server/table/item_ring.h"
#include "reprise/v1/replay.pb.h"

namespace reprise::replay {

// The slot of one item. The ring must not be empty.
int64_t Pick(v1::Selector selector, ItemRing& items, std::mt19937_64& random);

// Returns the windows, and fills in the batch's keys and probabilities. With a limit on times sampled it counts each
// pick, and the ring must have that many left.
std::vector<Run*> PickBatch(v1::Selector selector, int64_t count, ItemRing& items, std::mt19937_64& random,
                            v1::SampledBatch& batch);

}  // namespace reprise::replay

#endif  // REPLAY_SERVER_TABLE_PICK_H_
