#include "core/job_spec.h"

#include "core/error.h"

namespace tablesync::core {
namespace {

Names DeleteModes() { return {"off", "nonupdated", "all"}; }

void RefuseIf(bool wrong, const std::string& message, const std::string& hint) {
  if (wrong) throw Error(sqlstate::kInvalidParameter, message, hint);
}

void CheckWhatToRead(const JobSpec& spec) {
  RefuseIf(spec.target.empty(), "a job needs a target", "Give target => 'schema.table'.");
  RefuseIf(spec.source.has_value() == spec.query.has_value(),
           "a job needs either a source or a query",
           "Give source => 'schema.table' or query => 'SELECT ...', but not both. To swap them in "
           "sync_alter_job, list the old one in reset.");
  RefuseIf(spec.server && !spec.query, "server applies only to a query",
           "Leave it out: a source's foreign table names its server.");
  RefuseIf(spec.filter && spec.query, "filter applies only to a source",
           "Put the condition in the query's WHERE clause.");
  RefuseIf(spec.server && spec.transport == Transport::kFdw,
           "a query on a server cannot be read through the wrapper",
           "Leave out transport, or leave out server and query the foreign tables.");
  RefuseIf(!spec.columns.empty() && !spec.except_columns.empty(),
           "columns and except_columns exclude each other", "Give only one of them.");
}

void CheckFitsMode(const JobSpec& spec, const Options& options) {
  const std::string mode = ModeName(spec.mode);
  const auto refuse_unless = [&](const std::string& what, const std::vector<Mode>& modes) {
    Names names;
    for (const Mode fitting : modes) names.push_back(ModeName(fitting));
    RefuseIf(!Contains(names, mode), what + " does not apply to mode " + mode,
             "It is for: " + Join(names) + ". Remove it, or change the mode.");
  };
  for (const JobOption& option : JobOptions()) {
    if (!option.modes.empty() && options.contains(option.name))
      refuse_unless(option.name, option.modes);
  }
  const auto on_delete = JobKeyword<OnDelete>(options, "on_delete");
  if (on_delete == OnDelete::kMark) refuse_unless("on_delete => 'mark'", {Mode::kMirror});
  if (on_delete == OnDelete::kKeep) refuse_unless("on_delete => 'keep'", {Mode::kHistory});
  RefuseIf(spec.max_rows && spec.policy.RemovesAbsentRows(),
           "max_rows does not fit mode " + mode + ", which removes rows",
           "Use mode append or upsert, or history with on_delete => 'keep'.");
  RefuseIf(spec.max_rows && spec.policy.reloads,
           "max_rows does not fit mode full, which removes rows", "Use mode append or upsert.");
}

void CheckHowToWrite(const JobSpec& spec) {
  RefuseIf(spec.invert_update_columns && spec.update_columns.empty(),
           "invert_update_columns needs update_columns",
           "List the columns that are to be left alone in update_columns.");
  RefuseIf(spec.period_columns.size() != 2 || spec.period_columns[0] == spec.period_columns[1],
           "period_columns needs two different names", "Write it as 'valid_from, valid_to'.");
  RefuseIf(spec.constants && spec.cleanup != Cleanup::kDelete,
           "a job with constants can only clean up with delete",
           "Leave cleanup out: truncate and drop would remove the rows of other jobs.");
  const double percent = spec.max_delete_percent.value_or(0);
  RefuseIf(!(percent >= 0 && percent <= 100), "max_delete_percent is out of range",
           "Use a number from 0 to 100.");
}

}  // namespace

Choice ChoiceOf(const Options& options, const std::string& name) {
  const auto text = Find(options, name);
  if (!text) return Choice::kDefault;
  const std::string word = Lower(Trim(*text));
  if (word == "auto") return Choice::kAuto;
  return word == "none" ? Choice::kNone : Choice::kNamed;
}

JobSpec::JobSpec(const Options& options)
    : mode(JobKeyword<Mode>(options, "mode")),
      policy(PolicyOf(mode, JobKeyword<OnDelete>(options, "on_delete"))),
      source(Find(options, "source")),
      query(Find(options, "query")),
      server(Find(options, "server")),
      filter(Find(options, "filter")),
      target(Find(options, "target").value_or("")),
      columns(List(options, "columns")),
      except_columns(List(options, "except_columns")),
      key_choice(ChoiceOf(options, "key")),
      transport(JobKeyword<Transport>(options, "transport")),
      uses_increment(Flag(options, "uses_increment", false)),
      cursor_choice(ChoiceOf(options, "cursor")),
      start_value(Find(options, "start_value")),
      lookback(Find(options, "lookback")),
      comparator(JobKeyword<Comparator>(options, "comparator")),
      max_rows(Count(options, "max_rows", 1)),
      chunk_size(Count(options, "chunk_size", 0)),
      cleanup(JobKeyword<Cleanup>(options, "cleanup")),
      update_columns(List(options, "update_columns")),
      track_columns(List(options, "track_columns")),
      invert_update_columns(Flag(options, "invert_update_columns", false)),
      constants(Find(options, "constants")),
      invalid_char(Find(options, "invalid_char")),
      after_sql(Find(options, "after_sql")),
      truncate_text(Flag(options, "truncate_text", false)),
      on_schema_change(JobKeyword<OnSchemaChange>(options, "on_schema_change")),
      sets_aside(JobKeyword<bool>(options, "on_bad_row")),
      naming(JobKeyword<Naming>(options, "naming")),
      rename(Find(options, "rename")),
      transform(Find(options, "transform")),
      indexes(JobKeyword<Indexes>(options, "indexes")),
      verify_count(Flag(options, "verify_count", false)) {
  if (key_choice == Choice::kNamed) key = List(options, "key");
  if (cursor_choice == Choice::kNamed) {
    const Names names = List(options, "cursor");
    RefuseIf(names.size() != 1, "cursor names more than one column",
             "Give one column; the key breaks its ties.");
    cursor = names[0];
  }
  if (const Names names = List(options, "synced_at"); !names.empty()) {
    RefuseIf(names.size() != 1 || names[0].empty(), "synced_at must name one column",
             "Write it as synced_at => '_synced_at'.");
    synced_at = names[0];
  }
  const bool asks_for_cursor =
      start_value || lookback || max_rows || options.contains("comparator");
  if (cursor_choice == Choice::kDefault && asks_for_cursor) cursor_choice = Choice::kAuto;
  if (options.contains("period_columns")) period_columns = List(options, "period_columns");
  if (const auto percent = Find(options, "max_delete_percent")) {
    max_delete_percent = std::strtod(percent->c_str(), nullptr);
  }
  CheckWhatToRead(*this);
  CheckFitsMode(*this, options);
  CheckHowToWrite(*this);
}

void JobSpec::CheckAgainstSource(bool has_key, bool has_cursor) const {
  const std::string name = ModeName(mode);
  const auto needs_key = [&](bool used, const std::string& what) {
    RefuseIf(used && !has_key, what + " needs a key, and none was given or found",
             "Name the columns that identify a row, as in key => 'id'.");
  };
  // Without a key, a changed row can only be seen as one that is gone and another that is new.
  needs_key(policy.KeepsVersions() || (policy.UpdatesInPlace() && !policy.RemovesAbsentRows()),
            "mode " + name);
  RefuseIf(policy.OnlyInserts() && !has_key && cursor_choice == Choice::kDefault,
           "mode append needs a key or a cursor, to tell which rows are new",
           "Give key, or a cursor that grows with each new row. To add every row on every run, "
           "give cursor => 'none'.");
  needs_key(policy.RemovesAbsentRows() && has_cursor, "mode " + name + " with a cursor");
  needs_key(policy.on_absent == OnAbsent::kMark, "on_delete => 'mark'");
  needs_key(!update_columns.empty(), "update_columns");
  needs_key(chunk_size.value_or(0) > 0 && !has_cursor, "chunk_size without a cursor");

  const auto needs_cursor = [&](bool used, const std::string& what) {
    RefuseIf(used && !has_cursor, what + " needs a cursor",
             "Name a column that grows with each new or changed row, as in cursor => 'id'.");
  };
  needs_cursor(uses_increment, "{INCREMENTVALUE}");
  needs_cursor(start_value.has_value(), "start_value");
  needs_cursor(lookback.has_value(), "lookback");
  needs_cursor(max_rows.has_value(), "max_rows");
  needs_cursor(comparator != Comparator::kAbove, "comparator");

  RefuseIf(uses_increment && (!start_value || StartsAtTarget()),
           "{INCREMENTVALUE} needs a start_value", "Give the value that the first run uses.");
  RefuseIf(uses_increment && policy.RemovesAbsentRows(),
           "a query with {INCREMENTVALUE} shows only part of the source, so mode " + name +
               " would remove the other rows",
           "Use mode append, upsert or full, or history with on_delete => 'keep'.");
}

void JobSpec::CheckDeleteMode(DeleteMode delete_mode) const {
  if (delete_mode == DeleteMode::kOff) return;
  const auto refuse_if = [&](bool used, const std::string& what) {
    RefuseIf(used,
             what + " does not fit delete mode " + DeleteModeName(delete_mode) + " of " + target,
             "Change the job, or the table's delete_mode with sync_set_table.");
  };
  refuse_if(policy.KeepsVersions(), "mode " + ModeName(mode));
  refuse_if(max_rows.has_value(), "max_rows");
  refuse_if(delete_mode == DeleteMode::kNonUpdated && uses_increment,
            "a query with {INCREMENTVALUE}");
}

bool JobSpec::StartsAtTarget() const {
  return start_value && Lower(Trim(*start_value)) == "target";
}

DeleteMode ParseDeleteMode(const Options& table_options) {
  return Keyword<DeleteMode>(table_options, "delete_mode", DeleteModes());
}

std::string DeleteModeName(DeleteMode mode) {
  return DeleteModes()[static_cast<std::size_t>(mode)];
}

}  // namespace tablesync::core
