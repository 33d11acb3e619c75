// What is different about a table that Citus spreads over other servers.
#pragma once

#include "core/options.h"
#include "pg/rows.h"

namespace tablesync::pg {

struct Distribution {
  std::string column;  // empty for a reference table, or a table in one shard
};
// Nothing for a table that Citus does not manage.
std::optional<Distribution> DistributionOf(Oid table);

// Whether Citus places each table of the schema. It does so only for a top-level CREATE TABLE.
bool IsDistributedSchema(Oid schema);

// The settings that a run needs where Citus is installed.
core::Options CitusSettings();

// Citus cannot ANALYZE a shard on the coordinator once the transaction has used one there directly.
// With these settings it connects to itself instead, or fails if it is too late for that.
core::Options SettingsToAnalyze(Oid table);
bool HasUsedLocalShard(const core::Error& error);  // whether it is that failure

// A wait for a lock on a worker is out of a LockWatch's sight. So while `body` runs, the workers
// themselves end a wait that is longer than this. Call it within a subtransaction.
void LimitWorkerWaits(int milliseconds, const std::function<void()>& body);
// Whether the error is that of such a wait.
bool IsWorkerBusy(const core::Error& error);

// Citus cannot read a store by its name. While this object lives, it can through a function.
class LentRows : NonCopyable {
 public:
  explicit LentRows(const RowStore& rows);
  ~LentRows();

  // `statement`, in which `name` then stands for the rows.
  [[nodiscard]] std::string Into(const std::string& statement, const std::string& name) const;

  // The rows of the newest object. Fails unless they have the columns that the caller expects.
  static const RowStore& Current(TupleDesc expected);

 private:
  const RowStore* outer_;
  const RowStore& rows_;
};

}  // namespace tablesync::pg
