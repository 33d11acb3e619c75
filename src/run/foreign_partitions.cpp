#include "run/foreign_partitions.h"

#include "pg/partitions.h"
#include "source/foreign_table.h"
#include "target/widening.h"

namespace tablesync::run {
namespace {

using core::Error;
namespace sqlstate = core::sqlstate;

void CheckRemoteTable(const pg::Table& partition, const source::Server& server,
                      source::Sources& sources) {
  const core::QualifiedName name = source::RemoteNameOf(partition, server);
  const std::string label =
      "table " + pg::DisplayName(name) + " on server " + core::Quoted(server.name);
  const std::optional<source::Shape> remote = sources.Remote(server).Describe(name);
  if (!remote || !remote->is_one_heap) {
    throw Error(sqlstate::kWrongObjectType, label + " is missing, or not an ordinary table",
                "Give each ordinary table there a foreign partition of its own.",
                "postgres_fdw finds a row by its ctid, which is unique only within one.");
  }
  for (const source::Column& column : source::AsDeclared(partition, *remote).columns) {
    const auto stored = core::FindName(source::NamesOf(remote->columns), column.remote_name);
    if (stored && !target::Widened(remote->columns[*stored].declared, column.declared)) continue;
    throw Error(sqlstate::kTypeMismatch,
                label + " needs column " + core::Quoted(column.remote_name) + " as " +
                    column.declared.Sql(),
                "Alter the table there, and run the job again.");
  }
}

}  // namespace

void CheckForeignPartitions(const job::Plan& plan, source::Sources& sources) {
  const Oid table = pg::FindRelation(plan.target);
  if (!OidIsValid(table)) return;
  std::vector<std::pair<pg::Table, source::Server>> remote;
  for (const pg::Partition& leaf : pg::PartitionsIfAnyForeign(pg::DescribeTable(table, NoLock))) {
    if (!leaf.is_foreign) continue;
    const pg::Table partition = pg::DescribeTable(leaf.oid, NoLock);
    const std::optional<source::Server> server = source::ServerOf(partition);
    if (!server || server->wrapper != "postgres_fdw") continue;
    sources.Remote(*server).Expect(source::RemoteNameOf(partition, *server));
    remote.emplace_back(partition, *server);
  }
  for (const auto& [partition, server] : remote) CheckRemoteTable(partition, server, sources);
}

}  // namespace tablesync::run
