#ifndef REPLAY_SERVER_TABLE_EARLIER_ITEMS_H_
#define REPLAY_SERVER_TABLE_EARLIER_ITEMS_H_

#include <cstdint>
#include <map>
#include <optional>

#include "replay_server/table/run.h"

namespace reprise::replay {

struct Item {
  uint64_t key = 0;
  Run* window = nullptr;
  // Each is 0 in a table that has no use for it.
  double mass = 0;
  float priority = 0;
  int32_t times_sampled = 0;
};

// Lets a snapshot read a table's items in order of key, as they were when it began, while the table goes on. An item
// that changes or leaves before it is read is copied here first. Not thread-safe.
class EarlierItems {
 public:
  // The snapshot has the keys below `end_key`.
  explicit EarlierItems(uint64_t end_key = 0) : end_key_(end_key) {}

  bool IsUnread(uint64_t key) const { return key >= next_key_ && key < end_key_; }
  void Keep(const Item& item) { copies_.try_emplace(copies_.end(), item.key, item); }

  // An item in the table with a key from next_key() up to, but not including, this one is the next to read.
  uint64_t next_key() const { return next_key_; }
  uint64_t next_copy_key() const { return copies_.empty() ? end_key_ : copies_.begin()->first; }

  // Moves past that item, or if there is none, past the first copy.
  std::optional<Item> Read(std::optional<Item> unchanged) {
    if (!unchanged && !copies_.empty()) unchanged = copies_.extract(copies_.begin()).mapped();
    if (unchanged) next_key_ = unchanged->key + 1;
    return unchanged;
  }

 private:
  uint64_t next_key_ = 0;
  uint64_t end_key_;
  std::map<uint64_t, Item> copies_;  // A hash map would stop the table while it grows.
};

}  // namespace reprise::replay

#endif  // REPLAY_SERVER_TABLE_EARLIER_ITEMS_H_
