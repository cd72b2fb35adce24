#include "replay_server/table/table_set.h"

#include <utility>

#include "absl/strings/str_cat.h"
#include "common/base/status.h"

namespace reprise::replay {

absl::Status TableSet::Create(const v1::TableSpec& spec) {
  Table* existing = nullptr;
  {
    const Lock lock(mutex_);
    const auto found = tables_.find(spec.name());
    if (found == tables_.end()) {
      if (tables_.size() == kMaxTables) {
        return absl::ResourceExhaustedError(absl::StrCat("a shard has at most ", kMaxTables, " tables"));
      }
      ABSL_ASSIGN_OR_RETURN(std::unique_ptr<Table> table, Table::Create(spec));
      tables_.emplace(spec.name(), std::move(table));
      return absl::OkStatus();
    }
    existing = found->second.get();
  }
  return existing->Reconfigure(spec);  // It wakes waiters, so no lock may be held.
}

absl::StatusOr<Table*> TableSet::Find(const std::string& name) const {
  const Lock lock(mutex_);
  const auto found = tables_.find(name);
  if (found == tables_.end()) return absl::NotFoundError(absl::StrCat("there is no table '", name, "'"));
  return found->second.get();
}

}  // namespace reprise::replay
