#include "actor/envs/action_rules.h"

#include "absl/strings/str_cat.h"

namespace reprise {

std::string ActionRules::ExplainIllegalWord(const int32_t* action, int word) const {
  if (choices_.size() == 1) return absl::StrCat("action ", action[word], " is not legal");
  if (!choices_.empty()) return absl::StrCat("value ", action[word], " of choice ", word, " is not legal");
  return absl::StrCat("element ", word, " of the action is ", std::bit_cast<float>(action[word]),
                      ", expected a finite number from ", lows_[word], " to ", highs_[word]);
}

std::string ActionRules::ExplainEmptyChoice(int word) const {
  return absl::StrCat("the action mask is empty", choices_.size() == 1 ? "" : absl::StrCat(" for choice ", word),
                      ", but the agent must act");
}

}  // namespace reprise
