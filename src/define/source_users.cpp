#include "define/source_users.h"

#include "core/job_spec.h"
#include "job/job.h"
#include "pg/session.h"
#include "source/foreign_table.h"

namespace tablesync::define {
namespace {

std::string WithoutPlaceholders(const std::string& sql) {
  return "(" + core::UserSql(sql, core::Dialect::kPostgres, "query").Render("NULL", "NULL") + ")";
}

// Only the parser knows what the names in a query mean.
std::set<Oid> RelationsOf(const catalog::Definition& job) {
  const pg::RoleSwitch owner(job::OwnerOf(job));
  const pg::Settings settings(job::FixedSettings(job));
  const core::JobSpec spec(job.effective);
  if (spec.query)
    return pg::DescribeQuery("SELECT FROM " + WithoutPlaceholders(*spec.query) + " q").relations;
  const pg::Table table =
      pg::DescribeTable(pg::RequireRelation(pg::ResolveName(*spec.source)), NoLock);
  if (spec.transport == core::Transport::kAuto && !table.has_children && source::ServerOf(table))
    return {table.oid};
  return pg::DescribeQuery("SELECT FROM " + table.name.Sql() +
                           core::Where(spec.filter ? WithoutPlaceholders(*spec.filter) : ""))
      .relations;
}

// A job that cannot run as it stands is known to read only the relation that it names.
std::set<Oid> RelationsOfAny(const catalog::Definition& job) {
  std::set<Oid> relations;
  try {
    pg::Subtransaction([&] { relations = RelationsOf(job); });
  } catch (const core::Error& error) {
    if (error.IsCancel()) throw;
    if (const pg::Value source = job.Option("source"))
      relations = {pg::FindRelation(pg::ResolveName(*source))};
  }
  return relations;
}

}  // namespace

std::multimap<std::string, std::string> UsersOf(const source::Server& server) {
  std::multimap<std::string, std::string> users;
  for (const catalog::Definition& job : catalog::AllDefinitions()) {
    if (job.Option("server") == server.name) users.emplace("", job.name);
    if (job.is_group || job.Option("server")) continue;
    for (const Oid relation : RelationsOfAny(job)) {
      if (pg::Call(get_rel_relkind, relation) == RELKIND_FOREIGN_TABLE &&
          pg::Call(GetForeignTable, relation)->serverid == server.oid) {
        users.emplace(pg::Call(get_rel_name, relation), job.name);
      }
    }
  }
  return users;
}

}  // namespace tablesync::define
