#include "core/job_spec.h"

#include <algorithm>
#include <initializer_list>

#include "core/error.h"

namespace tablesync::core {
namespace {

Names Modes() { return {"mirror", "full", "append", "upsert", "history"}; }
Names Transports() { return {"auto", "fdw"}; }
Names Comparators() { return {">", ">=", "<", "<="}; }
Names Cleanups() { return {"delete", "truncate", "drop"}; }
Names DeleteActions() { return {"delete", "mark", "keep"}; }
Names SchemaActions() { return {"evolve", "fail", "ignore"}; }
Names DeleteModes() { return {"off", "nonupdated", "all"}; }

template <typename Enum>
std::string NameOf(Enum value, const Names& names) {
  return names[static_cast<std::size_t>(value)];
}

void RefuseIf(bool wrong, const std::string& message, const std::string& hint) {
  if (wrong) throw Error(sqlstate::kInvalidParameter, message, hint);
}

Choice ChoiceOf(const Options& options, const std::string& name) {
  const auto text = Find(options, name);
  if (!text) return Choice::kDefault;
  const std::string word = Lower(Trim(*text));
  if (word == "auto") return Choice::kAuto;
  return word == "none" ? Choice::kNone : Choice::kNamed;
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
  const std::string mode = NameOf(spec.mode, Modes());
  const auto only_for = [&](const std::string& what, bool used, std::initializer_list<Mode> modes) {
    Names names;
    for (const Mode fitting : modes) names.push_back(NameOf(fitting, Modes()));
    RefuseIf(used && !Contains(names, mode), what + " does not apply to mode " + mode,
             "It is for: " + Join(names) + ". Remove it, or change the mode.");
  };
  const auto option_for = [&](const std::string& name, std::initializer_list<Mode> modes) {
    only_for(name, options.contains(name), modes);
  };
  option_for("cleanup", {Mode::kFull});
  option_for("on_delete", {Mode::kMirror, Mode::kHistory});
  option_for("update_columns", {Mode::kMirror, Mode::kUpsert});
  option_for("track_columns", {Mode::kHistory});
  option_for("period_columns", {Mode::kHistory});
  only_for("on_delete => 'mark'", spec.on_delete == OnDelete::kMark, {Mode::kMirror});
  only_for("on_delete => 'keep'", spec.on_delete == OnDelete::kKeep, {Mode::kHistory});
  RefuseIf(spec.max_rows && spec.RemovesAbsentRows(),
           "max_rows does not fit mode " + mode + ", which removes rows",
           "Use mode append or upsert, or history with on_delete => 'keep'.");
  RefuseIf(spec.max_rows && spec.mode == Mode::kFull,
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

JobSpec::JobSpec(const Options& options)
    : mode(Keyword<Mode>(options, "mode", Modes())),
      source(Find(options, "source")),
      query(Find(options, "query")),
      server(Find(options, "server")),
      filter(Find(options, "filter")),
      target(Find(options, "target").value_or("")),
      columns(List(options, "columns")),
      except_columns(List(options, "except_columns")),
      key_choice(ChoiceOf(options, "key")),
      transport(Keyword<Transport>(options, "transport", Transports())),
      uses_increment(Flag(options, "uses_increment", false)),
      cursor_choice(ChoiceOf(options, "cursor")),
      start_value(Find(options, "start_value")),
      lookback(Find(options, "lookback")),
      comparator(Keyword<Comparator>(options, "comparator", Comparators())),
      max_rows(Count(options, "max_rows", 1)),
      chunk_size(Count(options, "chunk_size", 0)),
      cleanup(Keyword<Cleanup>(options, "cleanup", Cleanups())),
      on_delete(Keyword<OnDelete>(options, "on_delete", DeleteActions())),
      update_columns(List(options, "update_columns")),
      track_columns(List(options, "track_columns")),
      invert_update_columns(Flag(options, "invert_update_columns", false)),
      constants(Find(options, "constants")),
      invalid_char(Find(options, "invalid_char")),
      after_sql(Find(options, "after_sql")),
      truncate_text(Flag(options, "truncate_text", false)),
      on_schema_change(Keyword<OnSchemaChange>(options, "on_schema_change", SchemaActions())),
      verify_count(Flag(options, "verify_count", false)) {
  if (key_choice == Choice::kNamed) key = List(options, "key");
  if (cursor_choice == Choice::kNamed) {
    const Names names = List(options, "cursor");
    RefuseIf(names.size() != 1, "cursor names more than one column",
             "Give one column; the key breaks its ties.");
    cursor = names[0];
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
  const std::string name = NameOf(mode, Modes());
  const auto needs_key = [&](bool used, const std::string& what) {
    RefuseIf(used && !has_key, what + " needs a key, and none was given or found",
             "Name the columns that identify a row, as in key => 'id'.");
  };
  needs_key(mode == Mode::kUpsert || mode == Mode::kHistory, "mode " + name);
  RefuseIf(mode == Mode::kAppend && !has_key && cursor_choice == Choice::kDefault,
           "mode append needs a key or a cursor, to tell which rows are new",
           "Give key, or a cursor that grows with each new row. To add every row on every run, "
           "give cursor => 'none'.");
  needs_key(mode == Mode::kMirror && has_cursor, "mode mirror with a cursor");
  needs_key(on_delete == OnDelete::kMark, "on_delete => 'mark'");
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
  RefuseIf(uses_increment && RemovesAbsentRows(),
           "a query with {INCREMENTVALUE} shows only part of the source, so mode " + name +
               " would remove the other rows",
           "Use mode append, upsert or full, or history with on_delete => 'keep'.");
}

void JobSpec::Spell(Options& options) const {
  const auto flag = [](bool value) { return value ? "true" : "false"; };
  options["mode"] = NameOf(mode, Modes());
  options["transport"] = NameOf(transport, Transports());
  options["comparator"] = NameOf(comparator, Comparators());
  options["on_schema_change"] = NameOf(on_schema_change, SchemaActions());
  options["invert_update_columns"] = flag(invert_update_columns);
  options["truncate_text"] = flag(truncate_text);
  options["verify_count"] = flag(verify_count);
  if (mode == Mode::kFull) options["cleanup"] = NameOf(cleanup, Cleanups());
  if (mode == Mode::kHistory) options["period_columns"] = FormatList(period_columns);
  if (mode == Mode::kMirror || mode == Mode::kHistory) {
    options["on_delete"] = NameOf(on_delete, DeleteActions());
  }
}

DeleteMode JobSpec::ImpliedDeleteMode() const {
  if (mode == Mode::kFull) return DeleteMode::kAll;
  return RemovesAbsentRows() ? DeleteMode::kNonUpdated : DeleteMode::kOff;
}

bool JobSpec::RemovesAbsentRows() const {
  return mode == Mode::kMirror || (mode == Mode::kHistory && on_delete != OnDelete::kKeep);
}

bool JobSpec::StartsAtTarget() const {
  return start_value && Lower(Trim(*start_value)) == "target";
}

DeleteMode ParseDeleteMode(const Options& table_options) {
  return Keyword<DeleteMode>(table_options, "delete_mode", DeleteModes());
}

std::string DeleteModeName(DeleteMode mode) { return NameOf(mode, DeleteModes()); }

}  // namespace tablesync::core
