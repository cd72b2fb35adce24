#ifndef ACTOR_ENVS_ACTION_RULES_H_
#define ACTOR_ENVS_ACTION_RULES_H_

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdint>
#include <string>
#include <vector>

#include "reprise/v1/tensor.pb.h"

namespace reprise {

// What one agent may do. `action` points to its words and `legal` to its mask, whose entries are 0 or 1.
class ActionRules {
 public:
  explicit ActionRules(const v1::ActionSpec& spec)
      : choices_(spec.choices().begin(), spec.choices().end()),
        lows_(spec.lows().begin(), spec.lows().end()),
        highs_(spec.highs().begin(), spec.highs().end()) {}

  // The first word that is not allowed, or -1.
  int FindIllegalWord(const int32_t* action, const uint8_t* legal) const {
    for (int word = 0; word < choices_.size(); legal += choices_[word++]) {
      if (action[word] < 0 || action[word] >= choices_[word] || legal[action[word]] == 0) return word;
    }
    for (int word = 0; word < lows_.size(); ++word) {
      const auto value = std::bit_cast<float>(action[word]);
      if (!std::isfinite(value) || value < lows_[word] || value > highs_[word]) return word;
    }
    return -1;
  }

  // The first choice with no legal value, or -1.
  int FindEmptyChoice(const uint8_t* legal) const {
    for (int word = 0; word < choices_.size(); legal += choices_[word++]) {
      if (std::find(legal, legal + choices_[word], 1) == legal + choices_[word]) return word;
    }
    return -1;
  }

  std::string ExplainIllegalWord(const int32_t* action, int word) const;
  std::string ExplainEmptyChoice(int word) const;

 private:
  std::vector<int32_t> choices_;
  std::vector<float> lows_;
  std::vector<float> highs_;
};

}  // namespace reprise

#endif  // ACTOR_ENVS_ACTION_RULES_H_
