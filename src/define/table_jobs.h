// The jobs that the rules of sync_add_tables keep in one group, for the tables of one source.
#pragma once

#include "catalog/definitions.h"
#include "job/table_rule.h"
#include "source/sources.h"

namespace tablesync::define {

class TableJobs {
 public:
  TableJobs(std::string group, std::string source,
            std::unique_ptr<source::Sources> sources = NewSources());
  static std::unique_ptr<source::Sources> NewSources();
  source::Sources& sources() { return *sources_; }

  // The group's job that reads the table, if any; and the same only if a rule has made it.
  [[nodiscard]] const catalog::Definition* Find(const std::string& table) const;
  [[nodiscard]] const catalog::Definition* FindMade(const std::string& table) const;
  // Those of all jobs that a rule has made.
  [[nodiscard]] core::Names Tables() const;

  // Gives the table a job with the options of `rules`, of which the last has the last word. Returns
  // why the table cannot be synced, if so; nothing has then changed.
  std::optional<core::Error> Add(const std::string& table, const catalog::TableRules& rules);

  // Applies `changes` to a job that a rule has made. `before` are the rule's options until now.
  void Update(const std::string& table, const core::Options& changes, const core::Options& before);

  // Its private columns stay so if the table gets a job again. One that `is_gone` also gets its own
  // options back.
  void Drop(const std::string& table, bool is_gone);

 private:
  [[nodiscard]] core::Names JobNames(const std::string& table) const;
  [[nodiscard]] std::string TargetOf(const std::string& table, const std::string& schema,
                                     const core::Options& given) const;
  void Define(const std::string& table, const core::Options& given);
  void Protect(const std::string& former, const std::string& table, core::Options& given) const;
  bool LimitToReadable(const std::string& table, core::Options& given);

  std::string group_, source_;
  core::Names dropped_;                              // tables that have just gone
  std::map<std::string, catalog::Definition> jobs_;  // by table
  std::unique_ptr<source::Sources> sources_;
};

// `options` with the job options of a rule, and without those that its mode leaves no room for.
core::Options WithJobOptions(core::Options options, const core::Options& changes);

// The entries of a rule's except_columns and transform that match no column of these tables.
std::set<std::string> UnusedEntries(const core::Options& rule_options, const std::string& source,
                                    const core::Names& tables);

}  // namespace tablesync::define
