#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "common/model/plan.h"
#include "common/spec/agents.h"
#include "common/spec/algorithm.h"
#include "common/spec/spec.h"

namespace reprise {
namespace {

// With more, the rest are only counted.
constexpr size_t kMaxNetworksShown = 4;
constexpr size_t kMaxAgentsShown = 6;

std::string DescribeHead(std::string_view name, const HeadPlan& head) {
  const auto outputs = [](std::string* out, const LayerPlan& layer) { absl::StrAppend(out, layer.outputs); };
  return absl::StrCat(name, ": ", head[0].inputs, " -> ", absl::StrJoin(head, " -> ", outputs));
}

std::string Heading(const ModelPlan& plan, const NetworkPlan& network) {
  if (plan.spec.agent_count() == 1) return "Network";
  const auto name = [&](std::string* out, int agent) { out->append(AgentName(plan.spec, agent)); };
  const auto shown = absl::MakeSpan(network.agents).subspan(0, kMaxAgentsShown);
  const size_t more = network.agents.size() - shown.size();
  return absl::StrCat("Network of ", absl::StrJoin(shown, ", ", name),
                      more > 0 ? absl::StrCat(" and ", more, " more") : "");
}

void AddSection(std::string& text, std::string_view heading, const std::vector<std::string>& lines) {
  absl::StrAppend(&text, "\n  ", heading, "\n    ", absl::StrJoin(lines, "\n    "));
}

}  // namespace

std::string Describe(const ModelPlan& plan) {
  std::string text = absl::StrCat("  ", Describe(plan.spec));
  if (!plan.spec.left_out().empty()) {
    absl::StrAppend(&text,
                    "\n  Left out, as they are empty or not numeric: ", absl::StrJoin(plan.spec.left_out(), ", "));
  }
  for (const NetworkPlan& network : absl::MakeSpan(plan.networks).subspan(0, kMaxNetworksShown)) {
    std::vector<std::string> lines = Describe(network.encoders);
    if (network.core) {
      lines.push_back(absl::StrCat("core: ", network.core->input.inputs, " -> ",
                                   network.core->cell == kernels::Cell::kLstm ? "lstm " : "gru ",
                                   network.core->width()));
    }
    if (!network.value.empty()) lines.push_back(DescribeHead("value", network.value));
    const char* scores = network.value.empty() ? "action values" : "advantages";
    lines.push_back(DescribeHead(IsOnPolicy(plan.algorithm) ? "policy" : scores, network.action));
    AddSection(text, Heading(plan, network), lines);
  }
  if (plan.networks.size() > kMaxNetworksShown) {
    absl::StrAppend(&text, "\n  and ", plan.networks.size() - kMaxNetworksShown, " more networks");
  }
  if (plan.central) {
    std::vector<std::string> lines = Describe(plan.central->encoders);
    lines.push_back(DescribeHead(IsOnPolicy(plan.algorithm) ? "value" : "mixing weights", plan.central->head));
    AddSection(text, "Central network", lines);
  }
  return text;
}

}  // namespace reprise
