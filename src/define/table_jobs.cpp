#include "define/table_jobs.h"

#include "catalog/managed.h"
#include "define/definition.h"
#include "define/job.h"
#include "job/column_options.h"
#include "pg/session.h"
#include "source/foreign_table.h"

namespace tablesync::define {
namespace {

using core::Error;
using core::Quoted;
namespace sqlstate = core::sqlstate;

using catalog::Definition;
using core::Options;

core::Names ColumnsOf(const core::QualifiedName& table) {
  return pg::DescribeTable(pg::RequireRelation(table), NoLock).ColumnNames();
}

[[noreturn]] void RefuseTakenName(const std::string& table, const std::string& target) {
  throw core::OptionError(
      sqlstate::kDuplicateObject,
      "naming would give table " + Quoted(table) + " the target " + target + ", which is taken",
      "Name it in except_tables, and give it a job of its own with sync_create_job.");
}

// With all of its jobs, such as those of other tenants.
void RenameTarget(const std::string& table, const std::string& target,
                  const std::string& new_target) {
  const core::QualifiedName new_name = pg::ResolveName(new_target);
  if (OidIsValid(pg::FindRelation(new_name)) || !catalog::JobsOfTarget(new_target).empty())
    RefuseTakenName(table, new_target);
  for (const Definition& job : catalog::JobsOfTarget(target))
    catalog::OpenDefinition(job.name, "job", ExclusiveLock);
  if (const core::QualifiedName name = pg::ResolveName(target); OidIsValid(pg::FindRelation(name)))
    pg::Execute("ALTER TABLE " + name.Sql() + " RENAME TO " + core::Identifier(new_name.name));
  catalog::SaveRenamedTarget(target, new_target);
}

bool IsForPrivateColumns(const std::string& option) {
  return option == "except_columns" || option == "transform";
}

// These are about the source, the server or the moment, and so no reason to leave a table out.
bool IsBeyondTable(const Error& error) {
  constexpr std::array kClasses{"08", "25", "28", "2F", "40", "53", "55P", "57", "58", "XX"};
  return std::any_of(kClasses.begin(), kClasses.end(),
                     [&](const char* start) { return error.sqlstate.starts_with(start); });
}

}  // namespace

Options WithJobOptions(Options options, const Options& changes) {
  for (const core::JobOption& option : core::JobOptions()) {
    if (IsForPrivateColumns(option.name) || !changes.contains(option.name)) continue;
    options[option.name] = changes.at(option.name);
  }
  if (core::Trim(core::Find(options, "synced_at").value_or("")).empty()) options.erase("synced_at");
  if (!changes.contains("on_delete") &&
      !core::Fits(core::JobOptionNamed("on_delete"), core::JobKeyword<core::Mode>(options, "mode")))
    options.erase("on_delete");
  return options;
}

std::set<std::string> UnusedEntries(const Options& rule_options, const std::string& source,
                                    const core::Names& tables) {
  std::set<std::string> unused = job::PrivateEntries(rule_options);
  for (const std::string& table : tables) {
    if (unused.empty() || !OidIsValid(pg::FindRelation({source, table}))) continue;
    for (const std::string& entry :
         job::PrivateColumns(rule_options, table, ColumnsOf({source, table})).used)
      unused.erase(entry);
  }
  return unused;
}

std::unique_ptr<source::Sources> TableJobs::NewSources() {
  return std::make_unique<source::Sources>(catalog::NotesOfServer);
}

TableJobs::TableJobs(std::string group, std::string source,
                     std::unique_ptr<source::Sources> sources)
    : group_(std::move(group)), source_(std::move(source)), sources_(std::move(sources)) {
  for (const Definition& job : catalog::JobsOfGroup(group_)) {
    if (!job.Option("source")) continue;
    const core::QualifiedName table = pg::ResolveName(*job.Option("source"));
    if (table.schema == source_ && FindMade(table.name) == nullptr) jobs_[table.name] = job;
  }
}

// The second is for a table whose name another source of the group has too.
core::Names TableJobs::JobNames(const std::string& table) const {
  return {core::Join({group_, table}, "."), core::Join({group_, source_, table}, ".")};
}

const Definition* TableJobs::Find(const std::string& table) const {
  return jobs_.contains(table) ? &jobs_.at(table) : nullptr;
}

const Definition* TableJobs::FindMade(const std::string& table) const {
  const Definition* job = Find(table);
  return job != nullptr && core::Contains(JobNames(table), job->name) ? job : nullptr;
}

core::Names TableJobs::Tables() const {
  core::Names tables;
  for (const auto& [table, job] : jobs_) {
    if (FindMade(table) != nullptr) tables.push_back(table);
  }
  return tables;
}

std::string TableJobs::TargetOf(const std::string& table, const std::string& schema,
                                const Options& given) const {
  std::string target = pg::DisplayName(
      {schema, job::ApplyNaming(core::JobKeyword<core::Naming>(given, "naming"), table)});
  for (const auto& [other, job] : jobs_) {
    if (other != table && job.target() == target) RefuseTakenName(table, target);
  }
  return target;
}

void TableJobs::Define(const std::string& table, const Options& given) {
  const core::Names names = JobNames(table);
  const auto free = std::find_if(names.begin(), names.end(),
                                 [](const auto& name) { return !catalog::FindDefinition(name); });
  if (free == names.end()) {
    throw Error(sqlstate::kDuplicateObject,
                "the names " + Quoted(names[0]) + " and " + Quoted(names[1]) + " are both taken",
                "Drop one of those jobs, or give another job_group.");
  }
  try {
    pg::Subtransaction([&] {
      DefineJob(*free, ClaimName(*free, /*is_group=*/false, /*replace=*/false), given, given,
                *sources_);
    });
  } catch (const Error&) {
    sources_ = NewSources();  // an error at the source has ended its transaction
    throw;
  }
  jobs_[table] = *catalog::FindDefinition(*free);
  catalog::SaveKeptOptions(group_, {source_, table}, {});
}

// Returns whether the login may read some of the table's columns, but not all.
bool TableJobs::LimitToReadable(const std::string& table, Options& given) {
  const pg::Table foreign = pg::DescribeTable(pg::RequireRelation({source_, table}), NoLock);
  const source::Server server = source::RequireServer(source_);
  const std::optional<source::Shape> remote =
      sources_->Remote(server).Describe(source::RemoteNameOf(foreign, server));
  core::Names readable;
  core::Names hidden;
  const core::Names left_out = core::List(given, "except_columns");
  for (const source::Column& column :
       source::AsDeclared(foreign, remote.value_or(source::Shape())).columns) {
    if (core::Contains(left_out, column.name)) continue;
    (column.is_readable ? readable : hidden).push_back(column.name);
  }
  if (readable.empty() || hidden.empty()) return false;
  job::ForgetColumns(hidden, given);
  given.erase("except_columns");
  given["columns"] = core::FormatList(readable);
  pg::Notice("table " + Quoted(table) + ": the login may not read " + core::FormatList(hidden) +
             ", so the job gets the other columns");
  return true;
}

std::optional<Error> TableJobs::Add(const std::string& table, const catalog::TableRules& rules) {
  try {
    Options given{{"source", pg::DisplayName({source_, table})}, {"job_group", group_}};
    for (const catalog::TableRule& rule : rules) given = WithJobOptions(given, rule.options);
    given = WithJobOptions(given, catalog::LoadKeptOptions(group_, {source_, table}));
    for (const catalog::TableRule& rule : rules)
      job::PrivateColumns(rule.options, table, ColumnsOf({source_, table})).AddTo(given);
    // A table that comes as another goes may be that one under a new name.
    for (const std::string& former : dropped_) Protect(former, table, given);
    Protect(table, table, given);
    if (!given.contains("target"))
      given["target"] = TargetOf(table, rules.back().target_schema, given);
    try {
      Define(table, given);
    } catch (const Error& error) {
      if (error.sqlstate != sqlstate::kNoPrivilege || !LimitToReadable(table, given)) throw;
      Define(table, given);
    }
  } catch (const Error& error) {
    if (IsBeyondTable(error)) throw;
    return error;
  }
  return std::nullopt;
}

void TableJobs::Update(const std::string& table, const Options& changes, const Options& before) {
  Definition job = *ClaimName(jobs_.at(table).name, /*is_group=*/false, /*replace=*/true);
  Options given = WithJobOptions(job.given, changes);
  Options replaced = before;
  std::erase_if(replaced, [&](const auto& option) { return !changes.contains(option.first); });
  const core::Names columns = ColumnsOf({source_, table});
  const job::PrivateColumns wanted(changes, table, columns);
  job::PrivateColumns unwanted(replaced, table, columns);
  std::erase_if(unwanted.excepted,
                [&](const auto& name) { return core::Contains(wanted.excepted, name); });
  unwanted.RemoveFrom(given);
  wanted.AddTo(given);
  if (given == job.given) return;

  const std::string schema = pg::ResolveName(job.target()).schema;
  if (const std::string target = TargetOf(table, schema, given);
      target != job.target() && TargetOf(table, schema, job.given) == job.target()) {
    RenameTarget(table, job.target(), target);
    job = *catalog::FindDefinition(job.name);
    given["target"] = target;
  }
  Options changed = given;
  std::erase_if(changed, [&](const auto& option) {
    return core::Find(job.given, option.first) == option.second;
  });
  DefineJob(job.name, job, given, changed, *sources_);
  jobs_[table] = *catalog::FindDefinition(job.name);
}

void TableJobs::Protect(const std::string& former, const std::string& table, Options& given) const {
  job::PrivateColumns::OfJob(catalog::LoadKeptOptions(group_, {source_, former}),
                             ColumnsOf({source_, table}))
      .AddTo(given);
}

void TableJobs::Drop(const std::string& table, bool is_gone) {
  Options ruled;
  for (const catalog::TableRule& rule : job::RulesFor(catalog::RulesOf(group_), {source_, table}))
    ruled = WithJobOptions(ruled, rule.options);
  // A table may be gone only for a moment, and must then get back what its user gave its job.
  Options kept = jobs_.at(table).given;
  std::erase_if(kept, [&](const auto& option) {
    return !IsForPrivateColumns(option.first) &&
           (!is_gone || core::Find(ruled, option.first) == option.second);
  });
  catalog::SaveKeptOptions(group_, {source_, table}, kept);
  catalog::SaveHandled(group_, source_, table, !is_gone);
  if (is_gone) dropped_.push_back(table);
  catalog::DeleteDefinition(
      catalog::OpenDefinition(jobs_.at(table).name, "job", ExclusiveLock).name);
  jobs_.erase(table);
}

}  // namespace tablesync::define
