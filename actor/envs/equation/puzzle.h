#ifndef ACTOR_ENVS_EQUATION_PUZZLE_H_
#define ACTOR_ENVS_EQUATION_PUZZLE_H_

#include <array>
#include <cstdint>
#include <memory>
#include <string>
#include <unordered_map>
#include <vector>

#include "actor/envs/equation/linear_equation.h"

namespace reprise::equation {

// Move 3 o + t applies operation o (add, subtract, divide, raise) with term t (the slope, the offset, 1).
inline constexpr int kMoves = 12;
inline constexpr int kMostNodes = 64;

// A value for the unknown.
struct Candidate {
  struct Node {
    int32_t code;  // From 1.
    int parent;    // -1 for the root.
    float number;  // sign(v) log(1 + |v|) for a number v, and otherwise 0.
  };

  Expression value;
  Expression residual;
  std::vector<Node> nodes;  // In preorder.
  int residual_size = 0;    // Nodes plus edges, and 0 for a solution.
  std::string dead_end;     // Why this is no candidate at all, in which case the rest is unset.
  std::array<std::weak_ptr<Candidate>, kMoves> after;
};

// The candidates of one equation. Each is worked out once, up to a bound on memory. Not thread-safe.
class Puzzle {
 public:
  // With `max_nodes` of 0 it leaves some room beyond the solution. Throws AlgebraError unless the moves can reach that.
  Puzzle(LinearEquation equation, int max_nodes);

  const LinearEquation& equation() const { return equation_; }
  int max_nodes() const { return max_nodes_; }
  int code_count() const;

  // 1, or 0 if 1 is the solution.
  const std::shared_ptr<Candidate>& start() const { return start_; }
  std::shared_ptr<Candidate> After(Candidate& from, int move);
  // Such as "divide by a0".
  std::string Describe(int move) const;

 private:
  std::shared_ptr<Candidate> Find(const Expression& value);
  void AddNodes(const Expression& expression, int parent, std::vector<Candidate::Node>& nodes) const;
  int32_t Code(const Expression& node) const;

  const LinearEquation equation_;
  const std::array<Expression, 3> terms_;
  int max_nodes_ = kMostNodes;
  std::shared_ptr<Candidate> start_;
  std::unordered_map<Expression, std::shared_ptr<Candidate>, SymEngine::RCPBasicHash, SymEngine::RCPBasicKeyEq> known_;
  std::vector<std::shared_ptr<Candidate>> dead_ends_;
};

}  // namespace reprise::equation

#endif  // ACTOR_ENVS_EQUATION_PUZZLE_H_
