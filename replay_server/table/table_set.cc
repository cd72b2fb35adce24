#include "replay_server/table/table_set.h"

#include <algorithm>
#include <ranges>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "common/base/status.h"

namespace reprise::replay {

v1::GetTableResponse TableSet::Entry::Describe() const {
  if (table != nullptr) return table->Describe();
  v1::GetTableResponse response;
  *response.mutable_table() = declared;
  response.mutable_statistics()->set_inserts_wanted(std::max<int64_t>(declared.limiter().min_items(), 1));
  return response;
}

absl::Status TableSet::Create(const v1::TableSpec& spec) {
  ABSL_RETURN_IF_ERROR(Validate(spec));
  Table* existing = nullptr;
  {
    const Lock lock(mutex_);
    if (const auto found = entries_.find(spec.name()); found != entries_.end()) existing = found->second.table.get();
    if (existing == nullptr) {
      if (!HasColumns(spec)) return Put(spec.name(), {.declared = spec});
      ABSL_ASSIGN_OR_RETURN(std::unique_ptr<Table> table, Table::Create(spec));
      return Put(spec.name(), {.table = std::move(table)});
    }
  }
  // It wakes waiters, so no lock may be held.
  return existing->Reconfigure(HasColumns(spec) ? spec : WithColumns(spec, existing->Describe().table()));
}

absl::Status TableSet::Add(std::unique_ptr<Table> table) {
  const v1::TableSpec spec = table->Describe().table();
  const Lock lock(mutex_);
  if (entries_.contains(spec.name())) return absl::AlreadyExistsError(NameOf(spec) + " exists already");
  return Put(spec.name(), {.table = std::move(table)});
}

absl::StatusOr<v1::GetTableResponse> TableSet::Describe(const std::string& name) const {
  const Lock lock(mutex_);
  ABSL_ASSIGN_OR_RETURN(const Entry* const entry, FindEntry(name));
  return entry->Describe();
}

std::vector<TableSet::Entry> TableSet::List() const {
  const Lock lock(mutex_);
  const auto entries = std::views::values(entries_);
  return {entries.begin(), entries.end()};
}

absl::StatusOr<Table*> TableSet::Find(const std::string& name) const {
  const Lock lock(mutex_);
  ABSL_ASSIGN_OR_RETURN(const Entry* const entry, FindEntry(name));
  if (entry->table == nullptr) return NoColumnsYet(entry->declared);
  return entry->table.get();
}

absl::StatusOr<std::vector<Table*>> TableSet::FindForWriter(const std::vector<v1::TableSpec>& specs) {
  ABSL_RETURN_IF_ERROR(ValidateWriterTables(specs));
  const Lock lock(mutex_);
  std::vector<Table*> tables;
  std::map<std::string, std::shared_ptr<Table>> created;
  for (const v1::TableSpec& spec : specs) {
    ABSL_ASSIGN_OR_RETURN(const Entry* const entry, FindEntry(spec.name()));
    std::shared_ptr<Table> table = entry->table;
    if (table == nullptr) {
      ABSL_ASSIGN_OR_RETURN(table, Table::Create(WithColumns(entry->declared, spec)));
      created[spec.name()] = table;
    }
    ABSL_RETURN_IF_ERROR(ExpectSameLayout(table->Describe().table(), spec));
    tables.push_back(table.get());
  }
  for (const auto& [name, table] : created) ABSL_RETURN_IF_ERROR(Put(name, {.table = table}));
  return tables;
}

int64_t TableSet::Changes() const {
  const Lock lock(mutex_);
  int64_t changes = changes_;
  for (const auto& [name, entry] : entries_) changes += entry.table == nullptr ? 0 : entry.table->changes();
  return changes;
}

absl::StatusOr<const TableSet::Entry*> TableSet::FindEntry(const std::string& name) const {
  if (const auto found = entries_.find(name); found != entries_.end()) return &found->second;
  const auto names = std::views::keys(entries_);
  return absl::NotFoundError(absl::StrCat("there is no table '", name, "'",
                                          names.empty() ? "" : "; the tables are " + absl::StrJoin(names, ", ")));
}

absl::Status TableSet::Put(const std::string& name, Entry entry) {
  if (entries_.size() == kMaxTables && !entries_.contains(name)) {
    return absl::ResourceExhaustedError(absl::StrCat("a shard has at most ", kMaxTables, " tables"));
  }
  entries_[name] = std::move(entry);
  ++changes_;
  return absl::OkStatus();
}

}  // namespace reprise::replay
