#include "wrapper/scan.h"

#include "pg/session.h"
#include "source/decoder.h"
#include "source/foreign_table.h"
#include "source/local_connection.h"

namespace tablesync::wrapper {

Scan::Scan(ForeignScanState* node, Oid role, ScanPlan plan)
    : node_(node),
      plan_(std::move(plan)),
      table_(pg::DescribeTable(RelationGetRelid(node->ss.ss_currentRelation), NoLock)),
      kept_(pg::Call(tuplestore_begin_heap, false, false, work_mem)) {
  const source::Server server = source::ServerOf(table_).value();
  source_ = server.name;
  remote_name_ = source::RemoteNameOf(table_, server);
  invalid_char_ =
      core::Find(source::OptionsOf(pg::Call(GetForeignTable, table_.oid)->options), "invalid_char");
  const pg::RoleSwitch as_reader(role);
  link_ = Link::Join(server, {.table = table_.oid, .role = role});
  try {
    link_->Use([this](source::RemoteConnection& connection) {
      connection.LockBeforeSnapshot(" FROM " + remote_name_.Sql(connection.dialect()));
    });
  } catch (...) {
    link_->Leave(&make_way_);
    throw;
  }
}

Scan::~Scan() {
  if (link_) link_->Leave(&make_way_);
}

void Scan::End() {
  std::exchange(link_, nullptr)->Leave(&make_way_);
  pg::Call(tuplestore_end, kept_);
  if (stats_.zero_dates == 0) return;
  pg::Warn("foreign table " + pg::DisplayName(table_.name) + ": " +
               std::to_string(stats_.zero_dates) + " zero or partial date(s) became NULL",
           "Correct them at the source.");
}

void Scan::Restart() {
  link_->Close(&make_way_);
  pg::Call(tuplestore_clear, kept_);
  state_ = State::kUnstarted;
}

void Scan::Describe(source::RemoteConnection& connection) {
  const pg::UseMemory use(node_->ss.ps.state->es_query_cxt);
  remote_ = connection.Describe(remote_name_);
  if (!remote_) {
    throw core::Error(
        core::sqlstate::kUndefinedTable,
        "source " + core::Quoted(source_) + " has no table " + pg::DisplayName(remote_name_),
        "Call sync_refresh_source, or alter the foreign table's options.");
  }
  const source::Columns columns = source::AsDeclared(table_, *remote_).columns;
  for (std::size_t i = 0; i < columns.size(); ++i) {
    const pg::Attribute& attribute = table_.attributes[i];
    if (!plan_.columns.contains(attribute.number)) continue;
    source::Column column = declared_[attribute.number] = columns[i];
    column.type.typmod = -1;  // so that a length is checked, as invalid_char can add to it
    fetched_.push_back(column);
    const bool keeps_type = remote_->lengths_hold && columns[i].type == attribute.type &&
                            !(invalid_char_ && attribute.type.IsString());
    outputs_.push_back(
        {.place = attribute.number - 1,
         .length = pg::Call(get_typlen, column.type.oid),
         .by_value = pg::Call(get_typbyval, column.type.oid),
         .conversion = target::Conversion(attribute.name, keeps_type ? attribute.type : column.type,
                                          attribute.type, /*may_cut=*/false)});
  }
  kept_slot_ = pg::Call(ExecAllocTableSlot, &node_->ss.ps.state->es_tupleTable,
                        pg::DescribeRows(source::TypesOf(fetched_)), &TTSOpsMinimalTuple);
  kept_row_ = {.values = kept_slot_->tts_values, .nulls = kept_slot_->tts_isnull};
}

std::string Scan::Condition(const source::RemoteConnection& connection) {
  core::Names conditions;
  core::Names fixed;
  for (std::size_t i = 0; i < plan_.comparisons.size(); ++i) {
    const Comparison& comparison = plan_.comparisons[i];
    const auto [type, value] = values_[i];
    const source::Column& declared = declared_.at(comparison.column);
    const auto remote = core::FindName(source::NamesOf(remote_->columns), declared.remote_name);
    if (!value || !remote || (invalid_char_ && declared.type.IsString())) continue;
    // A view may compare a quotient before it rounds it, and its text may have no collation to go
    // by.
    if (!remote_->lengths_hold && (declared.type.IsString() || declared.type.oid == NUMERICOID))
      continue;
    const pg::Settings printing({{"DateStyle", "ISO, MDY"}, {"TimeZone", "UTC"}});
    conditions.push_back(RemoteCondition(connection, remote_->columns[*remote], declared.declared,
                                         comparison, type, *value));
    if (!conditions.back().empty() && comparison.strategy == BTEqualStrategyNumber)
      fixed.push_back(declared.remote_name);
  }
  is_by_key_ = remote_->HasKeyWithin(fixed);
  return core::AllOf(conditions);
}

void Scan::Start() {
  if (const source::Fetch* job = source::LocalConnection::CurrentFetch();
      job != nullptr && job->invalid_char)
    invalid_char_ = job->invalid_char;
  // Before we take the connection, since a function in a value may want it too.
  values_.clear();
  for (int i = 0; i < list_length(plan_.values); ++i) {
    auto* expression = static_cast<ExprState*>(list_nth(plan_.values, i));
    bool is_null = false;
    const Datum value = pg::Call(ExecEvalExpr, expression, node_->ss.ps.ps_ExprContext, &is_null);
    values_.emplace_back(pg::Call(exprType, reinterpret_cast<Node*>(expression->expr)),
                         is_null ? std::nullopt : std::optional(value));
  }
  link_->Use([this](source::RemoteConnection& connection) {
    if (!remote_) Describe(connection);
    const std::string from =
        " FROM " + remote_name_.Sql(connection.dialect()) + core::Where(Condition(connection));
    sql_ =
        fetched_.empty() ? "SELECT 0" + from : connection.Sql({.columns = fetched_, .from = from});
  });
  const source::Column zero{.type = {INT4OID}};
  link_->Open(&make_way_, {.sql = sql_,
                           .columns = fetched_.empty() ? source::Columns{zero} : fetched_,
                           .invalid_char = invalid_char_,
                           .stats = &stats_});
  state_ = State::kStreaming;
  // A caller that wants one row would stop before the result's end, and so cost the connection.
  if (is_by_key_) KeepRest();
}

void Scan::KeepRest() {
  try {
    while (const pg::Row* row = link_->Next())
      pg::Call(tuplestore_putvalues, kept_, kept_slot_->tts_tupleDescriptor, row->values,
               row->nulls);
  } catch (core::Error& error) {
    Explain(error);
    throw;
  }
  state_ = State::kKept;
}

const pg::Row* Scan::NextOfSource() {
  if (state_ == State::kUnstarted) Start();
  if (state_ == State::kStreaming) return link_->Next();
  if (state_ == State::kEnded) return nullptr;
  const pg::UseMemory use(node_->ss.ps.state->es_query_cxt);  // the slot frees its row itself
  return pg::Guard([this]() -> const pg::Row* {
    if (!tuplestore_gettupleslot(kept_, true, false, kept_slot_)) return nullptr;
    slot_getallattrs(kept_slot_);
    return &kept_row_;
  });
}

// Values are copied, since the executor may still look at them after another scan has made this one
// read on.
void Scan::Store(const pg::Row& row) {
  TupleTableSlot* slot = node_->ss.ss_ScanTupleSlot;
  std::fill_n(slot->tts_isnull, slot->tts_tupleDescriptor->natts, true);
  std::size_t i = 0;
  try {
    pg::Guard([&] {
      for (; i < outputs_.size(); ++i) {
        const auto& [place, length, by_value, conversion] = outputs_[i];
        slot->tts_isnull[place] = row.nulls[i];
        slot->tts_values[place] = row.nulls[i] ? 0 : datumCopy(row.values[i], by_value, length);
        if (!conversion.IsIdentity() &&
            conversion.Apply(slot->tts_values[place], slot->tts_isnull[place]))
          ++stats_.values_changed;
      }
      ExecStoreVirtualTuple(slot);
    });
  } catch (core::Error& error) {
    source::NameValue(error, fetched_, i, 0, row);
    if (error.blames_row) error.hint = "Change the type of the foreign table's column.";
    throw;
  }
}

void Scan::Next() {
  pg::Call(ExecClearTuple, node_->ss.ss_ScanTupleSlot);
  try {
    const pg::Row* row = NextOfSource();
    if (row != nullptr) Store(*row);
    if (row == nullptr) state_ = State::kEnded;
  } catch (core::Error& error) {
    Explain(error);
    throw;
  }
  // A job that reads through us counts these among its own.
  if (const source::Fetch* job = source::LocalConnection::CurrentFetch()) {
    job->stats->values_changed += std::exchange(stats_.values_changed, 0);
    job->stats->zero_dates += std::exchange(stats_.zero_dates, 0);
  }
}

void Scan::Explain(core::Error& error) const {
  if (error.hint == source::kInvalidCharHint &&
      source::LocalConnection::CurrentFetch() == nullptr) {
    error.hint = "ALTER FOREIGN TABLE " + pg::DisplayName(table_.name) +
                 " OPTIONS (invalid_char '?') replaces such characters.";
  }
  if (error.context.empty())
    error.context = "remote SQL command for foreign table " + pg::DisplayName(table_.name);
}

}  // namespace tablesync::wrapper
