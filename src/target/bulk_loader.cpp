#include "target/bulk_loader.h"

#include "pg/compat.h"
#include "pg/row_batch.h"
#include "pg/session.h"
#include "target/row_size.h"
#include "target/sieve.h"
#include "target/write_watch.h"

namespace tablesync::target {
namespace {

constexpr std::size_t kBatchRows = 1000;
constexpr std::size_t kBatchBytes = std::size_t{256} * 1024;

class Loader : pg::NonCopyable {
 public:
  Loader(const Target& target, TimestampTz stamp)
      : relation_(pg::Call(table_open, target.table.oid, RowExclusiveLock)),
        row_(relation_->rd_att->natts),
        // Nobody else can see a file that this subtransaction made. If it is still empty, rows
        // can be frozen and indexes built afterwards.
        is_fresh_(pg::compat::HasNewStorage(relation_) &&
                  pg::Call(RelationGetNumberOfBlocksInFork, relation_, MAIN_FORKNUM) == 0) {
    std::fill_n(row_->nulls, relation_->rd_att->natts, true);
    for (const pg::Attribute& column : target.columns) places_.push_back(column.number - 1);
    for (const LayoutColumn& column : target.time_columns) {
      if (!column.mapped->timed_on.contains(job::RowEvent::kInsert)) continue;
      row_->values[column.number - 1] = TimestampTzGetDatum(stamp);
      row_->nulls[column.number - 1] = false;
    }
    is_in_order_ = static_cast<int>(places_.size()) == relation_->rd_att->natts &&
                   std::is_sorted(places_.begin(), places_.end());
    for (int place = 0; place < relation_->rd_att->natts; ++place) {
      if (TupleDescAttr(relation_->rd_att, place)->attnotnull) required_.push_back(place);
    }
    pg::Guard([this] { Start(); });
  }

  void Add(const pg::Row& row) {
    if (used_ == slots_.size()) {
      slots_.push_back(
          pg::Call(ExecAllocTableSlot, &state_->es_tupleTable, descriptor_, &TTSOpsHeapTuple));
    }
    const pg::Row& stored = is_in_order_ ? row : InTableOrder(row);
    pg::Guard([&] { Buffer(stored, slots_[used_++]); });
    if (used_ == kBatchRows || bytes_ >= kBatchBytes) pg::Guard([this] { Flush(); });
  }

  Written Finish() {
    pg::Guard([this] {
      Flush();
      FreeBulkInsertState(bulk_state_);
      table_finish_bulk_insert(relation_, Options());
      ExecCloseIndices(result_);
      ExecResetTupleTable(state_->es_tupleTable, true);
      FreeTupleDesc(descriptor_);
      FreeExecutorState(state_);
      const Oid table = RelationGetRelid(relation_);
      const bool rebuilds = is_fresh_ && relation_->rd_rel->relhasindex;
      table_close(relation_, NoLock);
      CommandCounterIncrement();
      if (rebuilds) pg::compat::RebuildIndexes(table);
    });
    return loaded_;
  }

 private:
  [[nodiscard]] int Options() const {
    return is_fresh_ ? TABLE_INSERT_SKIP_FSM | TABLE_INSERT_FROZEN : 0;
  }

  void Start() {
    state_ = CreateExecutorState();
    result_ = makeNode(ResultRelInfo);
    pg::compat::InitInsert(state_, result_, relation_);
    if (!is_fresh_) ExecOpenIndices(result_, false);
    // Each slot would pin the table's own descriptor, and pinning is quadratic in their number.
    descriptor_ = CreateTupleDescCopy(relation_->rd_att);
    bulk_state_ = GetBulkInsertState();
    command_ = GetCurrentCommandId(true);
  }

  const pg::Row& InTableOrder(const pg::Row& row) {
    for (std::size_t i = 0; i < places_.size(); ++i) {
      row_->values[places_[i]] = row.values[i];
      row_->nulls[places_[i]] = row.nulls[i];
    }
    return *row_.get();
  }

  void Buffer(const pg::Row& row, TupleTableSlot* slot) {
    HeapTuple tuple = heap_form_tuple(descriptor_, row.values, row.nulls);
    ExecStoreHeapTuple(tuple, slot, true);
    slot->tts_tableOid = RelationGetRelid(relation_);
    bytes_ += tuple->t_len;
    // The server would take the row apart again only to look for NULLs.
    const TupleConstr* constraints = relation_->rd_att->constr;
    if ((constraints != nullptr && constraints->num_check > 0) ||
        std::any_of(required_.begin(), required_.end(),
                    [&](int place) { return row.nulls[place]; }))
      ExecConstraints(result_, slot, state_);
  }

  void Flush() {
    if (used_ == 0) return;
    MemoryContext outer = MemoryContextSwitchTo(GetPerTupleMemoryContext(state_));
    table_multi_insert(relation_, slots_.data(), static_cast<int>(used_), command_, Options(),
                       bulk_state_);
    loaded_.inserted += static_cast<int64>(used_);
    const TransactionId writer = GetCurrentTransactionId();
    for (std::size_t i = 0; i < used_; ++i) {
      loaded_.fingerprint_change ^=
          RowVersionDigest(RelationGetRelid(relation_), slots_[i]->tts_tid, writer);
      if (result_->ri_NumIndices > 0) pg::compat::InsertIndexEntries(result_, slots_[i], state_);
      ExecClearTuple(slots_[i]);
    }
    MemoryContextSwitchTo(outer);
    ResetPerTupleExprContext(state_);
    used_ = bytes_ = 0;
  }

  Relation relation_;
  pg::RowBuffer row_;
  bool is_fresh_;
  std::vector<int> places_;
  bool is_in_order_ = false;   // the layout has all of the table's columns, each in its place
  std::vector<int> required_;  // the places of NOT NULL columns
  TupleDesc descriptor_ = nullptr;
  EState* state_ = nullptr;
  ResultRelInfo* result_ = nullptr;
  BulkInsertState bulk_state_ = nullptr;
  CommandId command_ = InvalidCommandId;
  std::vector<TupleTableSlot*> slots_;
  std::size_t used_ = 0;
  std::size_t bytes_ = 0;
  Written loaded_;
};

}  // namespace

bool CanBulkLoad(const Target& target) {
  if (target.table.kind != RELKIND_RELATION || target.distribution ||
      !pg::MayAccess(target.table, ACL_INSERT, {}) ||
      pg::Call(check_enable_rls, target.table.oid, InvalidOid, false) == RLS_ENABLED) {
    return false;
  }
  Relation relation = pg::Call(table_open, target.table.oid, RowExclusiveLock);
  bool is_plain = !HasOtherTriggers(relation) && relation->rd_rules == nullptr &&
                  !relation->rd_rel->relispartition &&
                  relation->rd_tableam == GetHeapamTableAmRoutine();
  for (const pg::Attribute& column : target.table.attributes) {
    const auto* stored = TupleDescAttr(relation->rd_att, column.number - 1);
    const bool is_given = std::any_of(target.columns.begin(), target.columns.end(),
                                      [&](const auto& given) { return given.name == column.name; });
    const bool stays_null =
        !stored->atthasdef && stored->attidentity == '\0' && column.type.Base() == column.type;
    is_plain = is_plain && (is_given || stays_null);
  }
  pg::Call(table_close, relation, NoLock);
  return is_plain && pg::HasPlainInsert(target.table.name.Sql());
}

Written BulkLoad(const Target& target, pg::RowStream& rows, TimestampTz stamp) {
  const pg::ScratchMemory memory;
  Loader loader(target, stamp);
  while (const pg::Row* row = rows.Next()) BlamingRows([&] { loader.Add(*row); });
  return BlamingRows([&] { return loader.Finish(); });
}

Written BulkLoadGoodRows(const Target& target, pg::RowStream& rows, TimestampTz stamp, bool is_new,
                         pg::RowStore& doubtful) {
  const pg::ScratchMemory memory;
  if (is_new) {
    // Frozen rows cannot be rolled back in part. But here only its size can make a row bad.
    const RowSizes sizes(target);
    Loader loader(target, stamp);
    while (const pg::Row* row = rows.Next())
      sizes.Of(*row).MayBeTooBig() ? doubtful.Add(*row) : loader.Add(*row);
    return loader.Finish();
  }
  Written written;
  pg::RowBatch batch(target.Types());
  for (bool has_more = true; has_more;) {
    has_more = batch.Refill(rows);
    try {
      pg::Subtransaction([&] {
        Loader loader(target, stamp);
        while (const pg::Row* row = batch.Next()) loader.Add(*row);
        written += loader.Finish();
      });
    } catch (const core::Error& error) {
      if (!RefusesRow(error)) throw;
      for (batch.Rewind(); const pg::Row* row = batch.Next();) doubtful.Add(*row);
    }
  }
  return written;
}

}  // namespace tablesync::target
