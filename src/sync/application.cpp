#include "sync/application.h"

#include "core/graph.h"
#include "sync/foreign_keys.h"
#include "sync/scope.h"
#include "sync/scope_key.h"

namespace tablesync::sync {
namespace {

using core::DeleteMode;
using core::Error;
namespace sqlstate = core::sqlstate;

class Application {
 public:
  explicit Application(const std::vector<JobRun*>& jobs) {
    std::vector<std::vector<JobRun*>> members;
    std::map<ScopeKey, std::size_t> by_key;
    for (JobRun* run : jobs) {
      const auto [found, is_new] = by_key.emplace(ScopeKey(run->job().definition), members.size());
      if (is_new) members.emplace_back();
      members[found->second].push_back(run);
    }
    for (std::vector<JobRun*>& together : members) scopes_.emplace_back(std::move(together));
    for (Scope& scope : scopes_) scope.Prepare();
    for (const Scope& scope : scopes_) tables_.push_back(pg::RequireRelation(scope.name()));
    for (const Oid table : tables_) references_.push_back(ReferencesTo(table));
    Order();
  }

  void Apply(TimestampTz stamp) {
    const DeferredConstraints deferred({tables_.begin(), tables_.end()});
    const std::set<std::size_t> cleared_on_write = Clear();
    for (const std::size_t index : order_) {
      Directions directions{stamp};
      directions.clears_on_write = cleared_on_write.contains(index);
      directions.refers_to_itself = IsReferencedFrom(index, tables_[index]);
      const auto make_room = [&] {
        RemoveAbsent(core::WithDescendants(parents_, index), stamp, true);
      };
      for (const std::size_t parent : parents_[index]) {
        // A job that reads another's target must not see rows that are about to go.
        if (Reads(index, parent) && scopes_[parent].HasAbsentPending()) {
          RemoveAbsent(core::WithDescendants(parents_, parent), stamp, true);
        }
      }
      const bool is_referenced = std::any_of(tables_.begin(), tables_.end(), [&](Oid table) {
        return IsReferencedFrom(index, table);
      });
      scopes_[index].Apply(directions, is_referenced ? make_room : std::function<void()>());
    }
    RemoveAbsent({order_.begin(), order_.end()}, stamp, false);
    // Before the guards, which would take the loss of a replaced table's rows for real.
    JobRun& any = scopes_.front().leader();
    any.Phase("verifying", [&] { any.sources().CheckSnapshots(); });
    for (Scope& scope : scopes_) scope.Conclude();
    for (const std::size_t index : order_) {
      for (JobRun* run : scopes_[index].jobs()) run->Phase("finishing", [&] { run->Finish(); });
    }
    scopes_.back().leader().Phase("finishing", [&] { deferred.CheckNow(); });
  }

  void Remove() {
    const DeferredConstraints deferred({tables_.begin(), tables_.end()});
    for (auto index = order_.rbegin(); index != order_.rend(); ++index) {
      scopes_[*index].leader().record().rows_deleted = scopes_[*index].DeleteAll({});
      for (JobRun* run : scopes_[*index].jobs()) run->Phase("finishing", [&] { run->Index(); });
    }
    deferred.CheckNow();
  }

 private:
  [[nodiscard]] bool IsReferencedFrom(std::size_t index, Oid table) const {
    return std::any_of(references_[index].begin(), references_[index].end(),
                       [&](const Reference& reference) { return reference.from == table; });
  }

  [[nodiscard]] bool Reads(std::size_t index, std::size_t other) const {
    const std::vector<JobRun*>& jobs = scopes_[index].jobs();
    return std::any_of(jobs.begin(), jobs.end(), [&](const JobRun* run) {
      return run->plan().reader.relations().contains(tables_[other]);
    });
  }

  void Order() {
    parents_.resize(scopes_.size());
    for (std::size_t child = 0; child < scopes_.size(); ++child) {
      for (std::size_t parent = 0; parent < scopes_.size(); ++parent) {
        if (tables_[parent] != tables_[child] &&
            (Reads(child, parent) || IsReferencedFrom(parent, tables_[child]))) {
          parents_[child].insert(parent);
        }
      }
    }
    order_ = core::ParentsFirst(parents_);
  }

  // A cascade is the user's wish, except into rows that a job of ours has yet to move to their new
  // parent, or that its source still has.
  void RemoveAbsent(const std::set<std::size_t>& among, TimestampTz stamp, bool is_early) {
    std::set<std::size_t> protected_scopes;
    for (const std::size_t index : order_) {
      if (is_early || scopes_[index].delete_mode() != DeleteMode::kOff)
        protected_scopes.insert(index);
    }
    for (auto index = order_.rbegin(); index != order_.rend(); ++index) {
      if (!among.contains(*index)) continue;
      std::vector<Reference> guarded = references_[*index];
      std::erase_if(guarded, [&](const Reference& reference) {
        return !HasTable(protected_scopes, reference.from);
      });
      scopes_[*index].RemoveAbsent(stamp, guarded);
    }
  }

  [[nodiscard]] bool HasTable(const std::set<std::size_t>& among, Oid table) const {
    return std::any_of(among.begin(), among.end(),
                       [&](auto index) { return tables_[index] == table; });
  }

  // The largest subset that no table outside it refers to.
  [[nodiscard]] std::set<std::size_t> SelfContained(std::set<std::size_t> among) const {
    for (std::size_t size = 0; size != among.size();) {
      size = among.size();
      const std::set<std::size_t> before = among;
      std::erase_if(among, [&](std::size_t index) {
        return std::any_of(
            references_[index].begin(), references_[index].end(),
            [&](const Reference& reference) { return !HasTable(before, reference.from); });
      });
    }
    return among;
  }

  void RefuseSideEffects(const std::set<std::size_t>& reloaded, std::set<std::size_t> whole) const {
    whole.insert(reloaded.begin(), reloaded.end());
    std::erase_if(whole, [&](std::size_t index) {
      return !scopes_[index].leader().plan().constants.empty();
    });
    for (const std::size_t index : reloaded) {
      for (const Reference& reference : references_[index]) {
        if (!reference.changes_rows || HasTable(whole, reference.from)) continue;
        throw Error(sqlstate::kForeignKeyViolation,
                    scopes_[index].leader().job().definition.Label() + ": emptying " +
                        pg::DisplayName(scopes_[index].name()) + " would change " +
                        reference.from_name + " through its foreign key",
                    "Use mode mirror, or reload both tables in one atomic group.");
      }
    }
  }

  // Returns the scopes that other rows still refer to, which cannot be empty for a moment.
  std::set<std::size_t> Clear() {
    std::set<std::size_t> reloaded;
    for (const std::size_t index : order_) {
      if (scopes_[index].delete_mode() == DeleteMode::kAll) reloaded.insert(index);
    }
    const std::set<std::size_t> emptied = SelfContained(reloaded);
    std::erase_if(reloaded, [&](std::size_t index) { return emptied.contains(index); });
    RefuseSideEffects(reloaded, emptied);
    std::set<std::size_t> truncated = emptied;
    std::erase_if(truncated, [&](std::size_t index) { return !scopes_[index].WantsTruncate(); });
    truncated = SelfContained(truncated);

    core::Names names;
    for (const std::size_t index : truncated) names.push_back(scopes_[index].name().Sql());
    if (!names.empty()) {
      scopes_[*truncated.begin()].leader().Phase(
          "clearing", [&] { pg::Execute("TRUNCATE " + core::Join(names)); });
    }
    for (auto index = order_.rbegin(); index != order_.rend(); ++index) {
      if (emptied.contains(*index) && !truncated.contains(*index))
        scopes_[*index].DeleteAll(references_[*index]);
    }
    return reloaded;
  }

  std::vector<Scope> scopes_;
  std::vector<Oid> tables_;
  std::vector<std::vector<Reference>> references_;
  core::Graph parents_;
  std::vector<std::size_t> order_;
};

}  // namespace

void ApplyJobs(const std::vector<JobRun*>& jobs, TimestampTz stamp) {
  Application(jobs).Apply(stamp);
}

void RemoveScopes(const std::vector<JobRun*>& jobs) { Application(jobs).Remove(); }

}  // namespace tablesync::sync
