#include "run/column_follower.h"

#include "catalog/checkpoints.h"
#include "job/column_map.h"
#include "job/column_options.h"
#include "job/table_rule.h"

namespace tablesync::run {
namespace {

using catalog::Definition;
using catalog::KnownShape;
using core::Certainty;
using core::ColumnChange;
using core::ColumnEvent;
using core::OnSchemaChange;
using core::Quoted;

class ColumnFollower {
 public:
  ColumnFollower(Definition& job, KnownShape& known, const source::Reader& reader,
                 const core::SeenTable& now)
      : job_(job),
        known_(known),
        reader_(reader),
        before_(known.seen.ColumnNames()),
        now_(now.ColumnNames()),
        changes_(core::CompareColumns(known.seen, now)),
        rule_(core::JobSpec(job.effective).on_schema_change) {
    for (const char* option : {"except_columns", "transform"}) {
      for (const std::string& name : job::ColumnsNamedIn(job.effective, option, before_))
        private_.insert(name);
    }
  }

  void Run() {
    ProtectLateSuccessors();
    FollowRenames();
    NoteGone();
    ProtectNewColumns();
    ProtectDisplacedColumns();
    for (const ColumnChange& change : changes_) {
      const catalog::StoredColumn* stored = known_.stored.From(change.name);
      if (!known_.stored.has_run) continue;
      if (change.event == ColumnEvent::kAdded) NoteAdded(change.name);
      if (stored != nullptr) React(change, *stored);
    }
  }

 private:
  [[nodiscard]] bool Has(ColumnEvent event, const std::string& name) const {
    return std::any_of(changes_.begin(), changes_.end(), [&](const ColumnChange& change) {
      return change.event == event && change.name == name;
    });
  }

  [[nodiscard]] bool IsNamedIn(const char* option, const std::string& name) const {
    return core::Contains(job::ColumnsNamedIn(job_.effective, option, now_), name);
  }

  void EditOptions(const std::function<void(core::Options&)>& edit) {
    edit(job_.given);
    edit(job_.effective);
  }

  // A column that has a transform of its own keeps that.
  static void Inherit(job::PrivateColumns heirs, core::Options& options) {
    std::erase_if(heirs.transforms, [&](const auto& transform) {
      return !job::ColumnsNamedIn(options, "transform", {transform.first}).empty();
    });
    heirs.AddTo(options);
  }

  [[nodiscard]] bool IsNewName(const std::string& name) const {
    return Has(ColumnEvent::kAdded, name) || Has(ColumnEvent::kRenamed, name);
  }

  // A column that takes the name which a private one had before an earlier run is private too.
  void ProtectLateSuccessors() {
    for (const ColumnChange& change : changes_) {
      const pg::Value holder = core::Find(known_.renamed, change.name);
      if (!holder || !IsNewName(change.name) || core::Contains(before_, change.name) ||
          change.before == *holder)
        continue;
      // It may be a renamed column, which the options still know by its old name.
      const std::string name = change.event == ColumnEvent::kRenamed ? change.before : change.name;
      EditOptions([&](core::Options& options) {
        auto successor = job::PrivateColumns::OfJob(options, {*holder});
        for (std::string& excepted : successor.excepted) excepted = name;
        if (const auto transform = successor.transforms.extract(*holder)) {
          successor.transforms[name] = job::FollowRenames(
              {.before = {*holder}, .new_names = {{*holder, name}}}, transform.mapped());
        }
        Inherit(successor, options);
      });
    }
  }

  void FollowRenames() {
    job::ColumnRenames renames{
        .before = before_, .dialect = reader_.dialect(), .quoting = reader_.quoting()};
    for (const ColumnChange& change : changes_) {
      // A guess must not move an option away from a private column. The plan then refuses the old
      // name.
      const bool is_risky =
          change.certainty == Certainty::kDoubtful && private_.contains(change.before);
      if (change.event == ColumnEvent::kRenamed && !is_risky)
        renames.new_names[change.before] = change.name;
    }
    if (renames.new_names.empty()) return;
    EditOptions([&](core::Options& options) { FollowInOptions(renames, options); });
    for (auto& [old_name, name] : known_.renamed)
      name = core::Find(renames.new_names, name).value_or(name);
    for (const auto& [old_name, name] : renames.new_names) known_.renamed.emplace(old_name, name);
    std::set<std::string> taken;  // by a column that the target has
    for (const auto& [old_name, name] : renames.new_names) {
      if (known_.stored.From(old_name) != nullptr) taken.insert(name);
    }
    for (catalog::StoredColumn& column : known_.stored.columns) {
      const pg::Value new_name = core::Find(renames.new_names, column.source);
      if (new_name && rule_ == OnSchemaChange::kIgnore && known_.stored.has_run)
        KeepName(*new_name, column.name);
      const bool has_lost_name =
          Has(ColumnEvent::kReplaced, column.source) && taken.contains(column.source);
      column.source = new_name.value_or(has_lost_name ? "" : column.source);
      column.transform = job::FollowRenames(renames, column.transform);
    }
  }

  // A column that takes a private one's old name is private too.
  void FollowInOptions(const job::ColumnRenames& renames, core::Options& options) const {
    core::Names reused = before_;
    std::erase_if(reused, [&](const std::string& name) { return !IsNewName(name); });
    const auto successors = job::PrivateColumns::OfJob(options, reused);
    job::FollowRenames(renames, options);
    Inherit(successors, options);
  }

  // With `ignore` the target stays as it is, and its column goes on being filled.
  void KeepName(const std::string& source, const std::string& name) {
    EditOptions([&](core::Options& options) {
      core::Options names = job::ParseColumnObject(core::Find(options, "rename"), "rename");
      names[source] = name;
      job::SetColumnObject(options, "rename", names);
    });
  }

  // A private column that goes as another comes may be back under that name. It does not count as
  // gone, so the plan refuses the option that names it, until someone has had a look.
  void NoteGone() {
    std::erase_if(known_.gone,
                  [&](const std::string& name) { return core::FindName(now_, name).has_value(); });
    const bool has_newcomer =
        std::any_of(changes_.begin(), changes_.end(), [](const ColumnChange& change) {
          return change.event == ColumnEvent::kAdded || change.certainty != Certainty::kCertain;
        });
    for (const ColumnChange& change : changes_) {
      if (change.event == ColumnEvent::kDropped && !core::FindName(now_, change.name) &&
          !(has_newcomer && private_.contains(change.name)))
        known_.gone.push_back(change.name);
    }
  }

  void ProtectNewColumns() {
    core::Names names;
    for (const ColumnChange& change : changes_) {
      if (change.event == ColumnEvent::kAdded || change.event == ColumnEvent::kRenamed)
        names.push_back(change.name);
    }
    if (names.empty() || !job_.group_name() || !job_.Option("source")) return;
    const core::Names own_transforms = job::ColumnsNamedIn(job_.effective, "transform", now_);
    const core::QualifiedName table = pg::ResolveName(*job_.Option("source"));
    for (const catalog::TableRule& rule :
         job::RulesFor(catalog::RulesOf(*job_.group_name()), table)) {
      job::PrivateColumns columns(rule.options, table.name, names);
      for (const std::string& name : own_transforms) columns.transforms.erase(name);
      EditOptions([&](core::Options& options) { columns.AddTo(options); });
    }
  }

  // Without identity, renaming a private column and adding one of its old name looks like a new
  // column in its place. The signs are that the old name is at the end, or is part of the new one.
  void ProtectDisplacedColumns() {
    const core::SeenTable now = reader_.shape().Seen();
    if (!now.identity.empty() && now.identity == known_.seen.identity) return;
    job::PrivateColumns suspects;
    for (const core::SeenColumn& old : known_.seen.columns) {
      for (const core::SeenColumn& column : now.columns) {
        const auto namesake = core::FindName(now_, old.name);
        if (!private_.contains(old.name) || !namesake || column.number != old.number ||
            column.type != old.type || !Has(ColumnEvent::kAdded, column.name))
          continue;
        const bool is_at_end =
            std::none_of(now.columns.begin(), now.columns.end(), [&](const auto& other) {
              return other.number > now.columns[*namesake].number &&
                     core::Contains(before_, other.name) && !private_.contains(other.name);
            });
        if (!is_at_end && core::Lower(column.name).find(core::Lower(old.name)) == std::string::npos)
          continue;
        suspects.excepted.push_back(column.name);
        known_.renamed.emplace(old.name, column.name);
        LogChange(job_, {.change = "added",
                         .name = column.name,
                         .detail = "the new column " + Quoted(column.name) +
                                   " has the place of the private column " + Quoted(old.name) +
                                   ", so it is added to except_columns"});
      }
    }
    EditOptions([&](core::Options& options) { suspects.AddTo(options); });
  }

  void NoteAdded(const std::string& name) const {
    if (rule_ == OnSchemaChange::kIgnore || IsNamedIn("except_columns", name) ||
        (job_.Option("columns") && !IsNamedIn("columns", name)))
      return;
    LogChange(
        job_,
        {.change = "added", .name = name, .detail = "the source has a new column " + Quoted(name)});
  }

  [[nodiscard]] std::string TypeOf(const std::string& name) const {
    return reader_.columns()[*core::FindName(now_, name)].declared.Sql();
  }

  void React(const ColumnChange& change, const catalog::StoredColumn& stored) const {
    const std::string column = "column " + Quoted(change.name);
    catalog::SchemaChange entry{.change = "retyped", .name = change.name};
    switch (change.event) {
      case ColumnEvent::kAdded:
        return;
      case ColumnEvent::kRewritten:
        Refill(change, stored.name);
        return;
      case ColumnEvent::kDropped:
        entry = {.change = "dropped", .detail = column + " is dropped"};
        break;
      case ColumnEvent::kRenamed:
        entry.change = "renamed";
        entry.detail = "column " + Quoted(change.before) + " is now " + Quoted(change.name);
        break;
      case ColumnEvent::kReplaced:
        entry.detail = column + " is replaced by another, of type " + TypeOf(change.name);
        break;
      case ColumnEvent::kRetyped:
        entry.detail = column + " is now " + TypeOf(change.name) + ", and was " + change.before;
        break;
    }
    if (rule_ == OnSchemaChange::kFail && !TargetHasFollowed(change, stored))
      RefuseChange(entry.detail);
    if (change.event == ColumnEvent::kDropped)
      return;  // run/prepare.cpp lists it, while the target has it
    LogChange(job_, entry);
    // A rename that is only presumed may have been a drop and an add.
    if (change.event != ColumnEvent::kRenamed || change.certainty != Certainty::kCertain)
      Refill(change, stored.name);
  }

  [[nodiscard]] bool TargetHasFollowed(const ColumnChange& change,
                                       const catalog::StoredColumn& stored) const {
    const Oid oid = pg::FindRelation(pg::ResolveName(job_.target()));
    if (!OidIsValid(oid)) return true;
    const pg::Table table = pg::DescribeTable(oid, NoLock);
    const pg::Attribute* column = job::FindColumn(table, stored.name);
    return column == nullptr ||
           (change.event == ColumnEvent::kRetyped && column->type.Sql() == TypeOf(change.name));
  }

  // DDL changes values without moving a cursor.
  void Refill(const ColumnChange& change, const std::string& stored_name) const {
    const core::JobSpec spec(job_.effective);
    // A rewrite may have left this column as it was.
    const bool has_surely_changed = change.event != ColumnEvent::kRewritten;
    const bool has_cursor =
        spec.cursor_choice == core::Choice::kNamed || spec.cursor_choice == core::Choice::kAuto;
    if (XactReadOnly || spec.policy.reloads ||
        (!has_surely_changed && (!has_cursor || spec.policy.OnlyInserts())))
      return;
    if (IsNamedIn("key", change.name) || IsNamedIn("cursor", change.name) ||
        spec.policy.KeepsVersions()) {
      // Such a column cannot be filled in place, so the job starts over. That also brings back rows
      // that the user has pruned. So it is not done for a number that only got wider, nor where
      // MySQL says no more than that the table was altered.
      const bool is_wider_number =
          spec.policy.OnlyInserts() &&
          reader_.columns()[*core::FindName(now_, change.name)].type.IsNumber();
      const bool is_vague =
          !has_surely_changed && reader_.shape().identity.empty() && !spec.policy.KeepsVersions();
      if (!is_wider_number && !is_vague) catalog::StartOver(job_.name, std::nullopt);
      // An append would leave the old values of its cursor, in the rows that it can find by key.
      const bool fills_cursor = spec.policy.OnlyInserts() && spec.key_choice != core::Choice::kNone;
      if (!is_vague && !fills_cursor) return;
    }
    if (IsNamedIn("key", change.name) ||
        (!spec.update_columns.empty() &&
         IsNamedIn("update_columns", change.name) == spec.invert_update_columns))
      return;
    catalog::ForgetColumn(job_.target(), stored_name, job_.name);
    // The columns that a transform computes from it must be filled again too.
    for (const catalog::StoredColumn& other : known_.stored.columns) {
      if (core::ReplaceColumns(other.transform, now_, {{change.name, ""}}) != other.transform)
        catalog::ForgetColumn(job_.target(), other.name, job_.name);
    }
  }

  Definition& job_;
  KnownShape& known_;
  const source::Reader& reader_;
  core::Names before_, now_;
  std::vector<ColumnChange> changes_;
  OnSchemaChange rule_;
  std::set<std::string> private_;  // by their old names
};

}  // namespace

void LogChange(const Definition& job, const catalog::SchemaChange& change) {
  if (!XactReadOnly) catalog::LogSchemaChange(job, change);
}

void RefuseChange(const std::string& what) {
  throw core::Error(core::sqlstate::kTypeMismatch, "the source has changed: " + what,
                    "To follow that, set on_schema_change => 'evolve' for a run.");
}

void FollowColumns(Definition& job, KnownShape& known, const source::Reader& reader,
                   const core::SeenTable& now) {
  ColumnFollower(job, known, reader, now).Run();
}

}  // namespace tablesync::run
