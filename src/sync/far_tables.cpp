#include "sync/far_tables.h"

#include "pg/partitions.h"
#include "source/foreign_table.h"
#include "sync/widening.h"

namespace tablesync::sync {
namespace {

using core::Error;
namespace sqlstate = core::sqlstate;

void CheckFarTable(const pg::Table& partition, const source::Server& server,
                   source::Sources& sources) {
  const core::QualifiedName name = source::RemoteNameOf(partition, server);
  const std::string label =
      "table " + pg::DisplayName(name) + " on server " + core::Quoted(server.name);
  const std::optional<source::Shape> far = sources.Remote(server).Describe(name);
  if (!far || !far->is_one_heap) {
    throw Error(sqlstate::kWrongObjectType, label + " is missing, or not an ordinary table",
                "Give each ordinary table there a foreign partition of its own.",
                "postgres_fdw finds a row by its ctid, which is unique only within one.");
  }
  for (const source::Column& column : source::AsDeclared(partition, *far).columns) {
    const auto stored = core::FindName(source::NamesOf(far->columns), column.remote_name);
    if (stored && !Widened(far->columns[*stored].declared, column.declared)) continue;
    throw Error(sqlstate::kTypeMismatch,
                label + " needs column " + core::Quoted(column.remote_name) + " as " +
                    column.declared.Sql(),
                "Alter the table there, and run the job again.");
  }
}

}  // namespace

void CheckFarTables(const Plan& plan, source::Sources& sources) {
  const Oid target = pg::FindRelation(plan.target);
  if (!OidIsValid(target)) return;
  for (const pg::Partition& leaf : pg::PartitionsIfAnyForeign(pg::DescribeTable(target, NoLock))) {
    if (!leaf.is_foreign) continue;
    const pg::Table partition = pg::DescribeTable(leaf.oid, NoLock);
    const std::optional<source::Server> server = source::ServerOf(partition);
    if (server && server->driver->wrapper == "postgres_fdw")
      CheckFarTable(partition, *server, sources);
  }
}

}  // namespace tablesync::sync
