#include "replay_server/table/sum_tree.h"

#include <algorithm>
#include <bit>
#include <limits>
#include <utility>

namespace reprise::replay {
namespace {

constexpr int64_t kFanOut = SumTree::kFanOut;
constexpr int kFanOutBits = std::countr_zero(uint64_t{kFanOut});
constexpr double kInfinity = std::numeric_limits<double>::infinity();

int64_t ParentCount(int64_t nodes) { return std::max<int64_t>((nodes + kFanOut - 1) / kFanOut, 1); }

// Picks a child, and makes `target` relative to it.
int64_t Descend(const double* children, double& target) {
  double before[kFanOut];
  double sum = 0;
  int64_t child = 0;
  for (int64_t i = 0; i < kFanOut; ++i) {
    before[i] = sum;
    sum += children[i];
    child += static_cast<int64_t>(sum <= target);
  }
  // A target at the very end, or past it by rounding, belongs to the last child with any mass.
  while (child == kFanOut || children[child] == 0) --child;
  target -= before[child];
  return child;
}

}  // namespace

SumTree::SumTree(std::vector<double> masses) : leaves_(std::move(masses)) { Grow(std::ssize(leaves_)); }

void SumTree::Grow(int64_t leaves) {
  Refresh();
  int64_t nodes = leaves;
  int64_t room = std::max(static_cast<int64_t>(leaves_.capacity()) / kFanOut * kFanOut, leaves);
  const auto grow = [&](std::vector<double>& values, double filler) {
    values.reserve(ParentCount(room) * kFanOut);  // Or resize would double it.
    values.resize(ParentCount(nodes) * kFanOut, filler);
  };
  grow(leaves_, 0);
  for (size_t level = 0; level == 0 || nodes > 1; ++level) {
    nodes = ParentCount(nodes);
    room = ParentCount(room);
    const bool is_new = level == levels_.size();
    if (is_new) levels_.emplace_back();
    grow(levels_[level].sums, 0);
    grow(levels_[level].greatest, 0);
    grow(levels_[level].least, kInfinity);
    for (int64_t node = 0; is_new && node < nodes; ++node) Recompute(level, node);
  }
}

void SumTree::Set(int64_t index, double mass) {
  leaves_[index] = mass;
  if (stale_.empty() || stale_.back() != index / kFanOut) stale_.push_back(index / kFanOut);
}

void SumTree::Refresh() {
  for (size_t level = 0; level < levels_.size(); ++level) {
    for (int64_t& node : stale_) {
      Recompute(level, node);
      node /= kFanOut;
    }
    stale_.erase(std::unique(stale_.begin(), stale_.end()), stale_.end());
  }
  stale_.clear();
}

void SumTree::Recompute(size_t level, int64_t node) {
  const Level* below = level == 0 ? nullptr : &levels_[level - 1];
  const double* sums = &(below ? below->sums : leaves_)[node * kFanOut];
  const double* greatests = &(below ? below->greatest : leaves_)[node * kFanOut];
  const double* leasts = &(below ? below->least : leaves_)[node * kFanOut];
  double sum = 0;
  double greatest = 0;
  double least = kInfinity;
  for (int64_t i = 0; i < kFanOut; ++i) {
    sum += sums[i];
    greatest = std::max(greatest, greatests[i]);
    if (leasts[i] > 0) least = std::min(least, leasts[i]);
  }
  levels_[level].sums[node] = sum;
  levels_[level].greatest[node] = greatest;
  levels_[level].least[node] = least;
}

std::vector<int64_t> SumTree::Find(std::vector<double> targets) const {
  // A level at a time for all targets, so that their cache misses overlap.
  std::vector<int64_t> nodes(targets.size());
  for (size_t level = levels_.size(); level-- > 0;) {
    const std::vector<double>& children = level == 0 ? leaves_ : levels_[level - 1].sums;
    for (const int64_t node : nodes) __builtin_prefetch(&children[node * kFanOut]);
    for (size_t i = 0; i < nodes.size(); ++i) {
      nodes[i] = nodes[i] * kFanOut + Descend(&children[nodes[i] * kFanOut], targets[i]);
    }
  }
  return nodes;
}

int64_t SumTree::FindExtreme(std::vector<double> Level::* extremes, int64_t start) const {
  const int64_t leaf = FindExtreme(extremes, start, levels_.size() - 1, 0);
  return leaf >= 0 ? leaf : FindExtreme(extremes, 0, levels_.size() - 1, 0);
}

int64_t SumTree::FindExtreme(std::vector<double> Level::* extremes, int64_t start, size_t level, int64_t node) const {
  const double wanted = (levels_.back().*extremes)[0];
  const std::vector<double>& children = level == 0 ? leaves_ : levels_[level - 1].*extremes;
  const int64_t first = std::max(node * kFanOut, start >> (level * kFanOutBits));
  for (int64_t child = first; child < (node + 1) * kFanOut; ++child) {
    if (children[child] != wanted) continue;
    const int64_t leaf = level == 0 ? child : FindExtreme(extremes, start, level - 1, child);
    if (leaf >= 0) return leaf;
  }
  return -1;
}

}  // namespace reprise::replay
