#include "pg/citus.h"

#include "pg/session.h"
#include "pg/spi.h"

namespace tablesync::pg {
namespace {

const RowStore* lent = nullptr;

bool HasCitus() { return OidIsValid(Call(get_extension_oid, "citus", true)); }

// Citus passes on only a SET LOCAL that it knows to be within a larger statement, as in a DO. The
// end of `passing_on` undoes it on the coordinator alone.
void SetLockTimeoutOfWorkers(int milliseconds) {
  const RoleSwitch with_plpgsql(BOOTSTRAP_SUPERUSERID);  // the job's owner may lack that language
  const Settings passing_on(core::Options{{"citus.propagate_set_commands", "local"}});
  Execute("DO 'BEGIN SET LOCAL lock_timeout = " + std::to_string(milliseconds) + "; END'");
}

}  // namespace

std::optional<Distribution> DistributionOf(Oid table) {
  if (!HasCitus()) return std::nullopt;
  const Result found = ExecutePrepared(R"(
      SELECT pg_catalog.column_to_column_name(logicalrelid, partkey)
      FROM pg_catalog.pg_dist_partition WHERE logicalrelid = $1::pg_catalog.oid)",
                                       {std::to_string(table)});
  if (found.rows.empty()) return std::nullopt;
  return Distribution{found.Single().value_or("")};
}

bool IsDistributedSchema(Oid schema) {
  return OidIsValid(Call(get_relname_relid, "pg_dist_schema", PG_CATALOG_NAMESPACE)) &&
         ExecutePrepared(
             "SELECT FROM pg_catalog.pg_dist_schema WHERE schemaid = $1::pg_catalog.oid",
             {std::to_string(schema)})
                 .processed > 0;
}

core::Options CitusSettings() {
  if (!HasCitus()) return {};
  // After a statement with several connections to one node, Citus refuses to change a reference
  // table that the first one's table refers to. Staged rows travel as an intermediate result.
  return {{"citus.multi_shard_modify_mode", "sequential"},
          {"citus.max_intermediate_result_size", "-1"}};
}

core::Options SettingsToAnalyze(Oid table) {
  return DistributionOf(table) ? core::Options{{"citus.enable_local_execution", "off"}}
                               : core::Options();
}

bool HasUsedLocalShard(const core::Error& error) {
  return error.sqlstate == core::sqlstate::kInternal &&
         error.message.find("local execution") != std::string::npos;
}

void LimitWorkerWaits(int milliseconds, const std::function<void()>& body) {
  const bool has_citus = HasCitus();
  if (has_citus) SetLockTimeoutOfWorkers(milliseconds);
  body();
  if (has_citus) SetLockTimeoutOfWorkers(LockTimeout);  // after an error, the rollback does it
}

// Citus gives this context to each error from a worker, except that of a COPY it keeps only the
// text.
bool IsWorkerBusy(const core::Error& error) {
  if (error.sqlstate == core::sqlstate::kInternal)
    return error.message.ends_with("canceling statement due to lock timeout");
  return error.sqlstate == core::sqlstate::kLockNotAvailable &&
         error.context.find("while executing command on ") != std::string::npos;
}

LentRows::LentRows(const RowStore& rows) : outer_(std::exchange(lent, &rows)), rows_(rows) {}

LentRows::~LentRows() { lent = outer_; }

std::string LentRows::Into(const std::string& statement, const std::string& name) const {
  core::Names columns;
  for (const Type& type : rows_.types()) {
    columns.push_back(StoreColumn(columns.size()) + " " + type.Sql());
  }
  // The join with a local table keeps Citus from sending the call to another node.
  const std::string with = "WITH " + name +
                           " AS MATERIALIZED (SELECT s.* FROM tablesync.lent_rows() s (" +
                           core::Join(columns) + "), (SELECT FROM pg_catalog.pg_am LIMIT 1) here)";
  constexpr std::string_view kWith = "WITH ";
  return statement.starts_with(kWith) ? with + ", " + statement.substr(kWith.size())
                                      : with + " " + statement;
}

const RowStore& LentRows::Current(TupleDesc expected) {
  bool fits = lent != nullptr && expected->natts == lent->description()->natts;
  for (int i = 0; fits && i < expected->natts; ++i) {
    fits = TupleDescAttr(expected, i)->atttypid == lent->types()[i].oid;
  }
  if (fits) return *lent;
  throw core::Error(core::sqlstate::kWrongState, "no such rows are being synced",
                    "This function is only for pg_tablesync's own statements.");
}

}  // namespace tablesync::pg
