#include "actor/envs/equation/puzzle.h"

#include <algorithm>
#include <cmath>
#include <string_view>
#include <utility>

#include "absl/strings/str_cat.h"
#include "symengine/add.h"
#include "symengine/eval_double.h"
#include "symengine/mul.h"
#include "symengine/pow.h"
#include "symengine/symbol.h"
#include "symengine/symengine_exception.h"

namespace reprise::equation {
namespace {

using enum Operation;

constexpr int kTerms = 3;
constexpr std::array<Operation, 4> kOperations = {kAdd, kSubtract, kDivide, kRaise};
constexpr std::array<std::string_view, 4> kVerbs = {"add ", "subtract ", "divide by ", "raise to "};
constexpr int kLeastRoom = 12;
constexpr int kSpareNodes = 4;
constexpr size_t kMaxKnown = 20'000;

enum NodeCode : uint8_t { kSum = 1, kProduct, kPower, kZero, kOne, kMinusOne, kOtherNumber, kFirstSymbol };

}  // namespace

Puzzle::Puzzle(LinearEquation equation, int max_nodes)
    : equation_(std::move(equation)), terms_{equation_.slope, equation_.offset, SymEngine::one} {
  // Any equation is solved from 0 by subtracting its offset and dividing by its slope.
  const Expression negated = Apply(kSubtract, SymEngine::zero, equation_.offset);
  const Expression solution = Apply(kDivide, negated, equation_.slope);
  const int needed = std::max(CountNodes(negated), CountNodes(solution));
  max_nodes_ = max_nodes > 0 ? max_nodes : std::clamp(needed + kSpareNodes, kLeastRoom, kMostNodes);
  if (needed > max_nodes_) {
    throw AlgebraError(absl::StrCat("its solution needs ", needed, " nodes, and the limit is ", max_nodes_));
  }
  start_ = Find(equation_.IsSolvedBy(SymEngine::one) ? SymEngine::zero : SymEngine::one);
  Find(SymEngine::zero);
  Find(negated);
  if (Find(solution)->residual_size != 0) throw AlgebraError("its solution cannot be checked by substitution");
}

int Puzzle::code_count() const { return kFirstSymbol + static_cast<int>(equation_.symbols.size()); }

std::shared_ptr<Candidate> Puzzle::After(Candidate& from, int move) {
  std::shared_ptr<Candidate> next = from.after[move].lock();
  if (next != nullptr) return next;
  if (known_.size() + dead_ends_.size() >= kMaxKnown) {
    known_.clear();
    dead_ends_.clear();
  }
  const auto dead_end = [&](const std::exception& error) {
    return dead_ends_.emplace_back(std::make_shared<Candidate>(Candidate{.dead_end = error.what()}));
  };
  try {
    next = Find(Apply(kOperations[move / kTerms], from.value, terms_[move % kTerms]));
  } catch (const AlgebraError& error) {
    next = dead_end(error);
  } catch (const SymEngine::SymEngineException& error) {
    next = dead_end(error);
  }
  from.after[move] = next;
  return next;
}

std::string Puzzle::Describe(int move) const {
  return absl::StrCat(kVerbs[move / kTerms], Print(terms_[move % kTerms]));
}

std::shared_ptr<Candidate> Puzzle::Find(const Expression& value) {
  if (const auto found = known_.find(value); found != known_.end()) return found->second;
  if (CountNodes(value) > max_nodes_) throw AlgebraError(absl::StrCat("it has more than ", max_nodes_, " nodes"));
  auto candidate = std::make_shared<Candidate>(Candidate{.value = value, .residual = equation_.Residual(value)});
  AddNodes(value, -1, candidate->nodes);
  const bool solved = IsZero(candidate->residual) && equation_.IsSolvedBy(value);
  candidate->residual_size = solved ? 0 : 2 * CountNodes(candidate->residual) - 1;
  return known_[value] = candidate;
}

void Puzzle::AddNodes(const Expression& expression, int parent, std::vector<Candidate::Node>& nodes) const {
  const int index = static_cast<int>(nodes.size());
  const double number = SymEngine::is_a_Number(*expression) ? SymEngine::eval_double(*expression) : 0;
  nodes.push_back({Code(expression), parent, static_cast<float>(std::copysign(std::log1p(std::abs(number)), number))});
  SymEngine::vec_basic parts = expression->get_args();
  // A sum's order would otherwise depend on how it was built.
  if (SymEngine::is_a<SymEngine::Add>(*expression)) std::ranges::sort(parts, SymEngine::RCPBasicKeyLess());
  for (const Expression& part : parts) AddNodes(part, index, nodes);
}

int32_t Puzzle::Code(const Expression& node) const {
  if (SymEngine::is_a<SymEngine::Add>(*node)) return kSum;
  if (SymEngine::is_a<SymEngine::Mul>(*node)) return kProduct;
  if (SymEngine::is_a<SymEngine::Pow>(*node)) return kPower;
  if (SymEngine::eq(*node, *SymEngine::zero)) return kZero;
  if (SymEngine::eq(*node, *SymEngine::one)) return kOne;
  if (SymEngine::eq(*node, *SymEngine::minus_one)) return kMinusOne;
  const auto symbol = equation_.symbols.find(node);
  if (symbol == equation_.symbols.end()) return kOtherNumber;
  return kFirstSymbol + static_cast<int32_t>(std::distance(equation_.symbols.begin(), symbol));
}

}  // namespace reprise::equation
