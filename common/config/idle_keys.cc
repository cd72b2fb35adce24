#include "common/config/idle_keys.h"

#include "absl/strings/match.h"
#include "common/config/keys.h"

namespace reprise {

std::vector<IdleKey> IdleKeys(const v1::RunConfig& config) {
  const v1::Sampling sampling = config.replay().sampling();
  const v1::EpsilonSchedule schedule = config.actor().epsilon_schedule();
  const bool falls = schedule == v1::EPSILON_SCHEDULE_LINEAR || schedule == v1::EPSILON_SCHEDULE_EXPONENTIAL;
  const bool python = absl::StrContains(config.env().name(), ':') && !config.env().name().starts_with("plugin:");
  const struct {
    std::vector<const char*> keys;
    bool applies;
    const char* cause;
    const char* needs;
  } rules[] = {
      {{"replay.priority_exponent", "replay.importance_exponent", "learner.priority_max_share"},
       sampling == v1::SAMPLING_PRIORITIZED,
       "replay.sampling",
       "with replay.sampling=prioritized"},
      {{"replay.ratio"},
       sampling != v1::SAMPLING_FIFO || config.replay().ratio() == 0,
       "replay.sampling",
       "where replay.sampling is not fifo"},
      {{"actor.epsilon"}, !falls, "actor.epsilon_schedule", "with actor.epsilon_schedule=ladder or constant"},
      {{"actor.epsilon_exponent"},
       schedule == v1::EPSILON_SCHEDULE_LADDER,
       "actor.epsilon_schedule",
       "with actor.epsilon_schedule=ladder"},
      {{"actor.epsilon_start", "actor.epsilon_end", "actor.epsilon_steps", "actor.epsilon_delay_steps"},
       falls,
       "actor.epsilon_schedule",
       "with actor.epsilon_schedule=linear or exponential"},
      {{"learner.huber_delta"}, config.learner().loss() == v1::LOSS_HUBER, "learner.loss", "with learner.loss=huber"},
      {{"env.wrappers", "env.copies_per_process"}, python, "env.name", "to Python environments"},
      {{"stop.eval_return"},
       config.eval().enabled(),
       "eval.enabled",
       "with eval.enabled=true (stop.eval_return=null unsets it)"},
  };
  std::vector<IdleKey> idle;
  for (const auto& rule : rules) {
    if (rule.applies) continue;
    for (const char* name : rule.keys) {
      const Key& key = Key::Named(name);
      if (key.Line(config) == key.Line({}) || key.HoldsDefault(config, config.algorithm())) continue;
      idle.push_back({name, rule.cause, rule.needs});
    }
  }
  return idle;
}

}  // namespace reprise
