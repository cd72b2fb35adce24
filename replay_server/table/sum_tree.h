#ifndef REPLAY_SERVER_TABLE_SUM_TREE_H_
#define REPLAY_SERVER_TABLE_SUM_TREE_H_

#include <cstdint>
#include <vector>

namespace reprise::replay {

// Masses, with their sum, greatest and least positive value. A node is always recomputed from its children, so the
// tree depends on its leaves alone and cannot drift. Not thread-safe.
class SumTree {
 public:
  static constexpr int64_t kFanOut = 8;  // A cache line of children.

  // Masses are finite and not negative.
  explicit SumTree(std::vector<double> masses = {});
  // Adds leaves of mass 0. Within the capacity of the vector that it was made from, nothing moves.
  void Grow(int64_t leaves);

  double Get(int64_t index) const { return leaves_[index]; }
  // The functions below see it after the next Refresh.
  void Set(int64_t index, double mass);
  void Refresh();

  double total() const { return levels_.back().sums[0]; }
  double greatest() const { return levels_.back().greatest[0]; }
  // Infinity if every mass is 0.
  double least_positive() const { return levels_.back().least[0]; }

  // For each target in [0, total()], the leaf whose stretch of the running sum holds it. That is never a leaf of mass
  // 0, so total() must be positive.
  std::vector<int64_t> Find(std::vector<double> targets) const;
  // The first leaf at or after `start`, going round, that holds greatest() or least_positive(). One must be positive.
  int64_t FindGreatest(int64_t start) const { return FindExtreme(&Level::greatest, start); }
  int64_t FindLeast(int64_t start) const { return FindExtreme(&Level::least, start); }

 private:
  // Padded to a whole number of nodes of the level above.
  struct Level {
    std::vector<double> sums, greatest, least;
  };

  void Recompute(size_t level, int64_t node);
  int64_t FindExtreme(std::vector<double> Level::* extremes, int64_t start) const;
  // Below one node. -1 if there is none.
  int64_t FindExtreme(std::vector<double> Level::* extremes, int64_t start, size_t level, int64_t node) const;

  std::vector<double> leaves_;
  std::vector<Level> levels_;   // From the leaves' parents to the root.
  std::vector<int64_t> stale_;  // Nodes of the first level.
};

}  // namespace reprise::replay

#endif  // REPLAY_SERVER_TABLE_SUM_TREE_H_
