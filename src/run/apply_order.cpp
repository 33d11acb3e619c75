#include "run/apply_order.h"

#include "core/graph.h"
#include "job/scope_key.h"
#include "pg/session.h"
#include "run/scope.h"

namespace tablesync::run {
namespace {

using core::DeleteMode;
using core::Error;
using target::Reference;
namespace sqlstate = core::sqlstate;

std::vector<Scope> SplitIntoScopes(const OpenJobs& jobs, source::Sources& sources,
                                   TimestampTz stamp) {
  std::vector<std::vector<const OpenJob*>> members;
  std::map<job::ScopeKey, std::size_t> by_key;
  for (const OpenJob& job : jobs) {
    const auto [found, is_new] = by_key.emplace(job::ScopeKey(job.definition()), members.size());
    if (is_new) members.emplace_back();
    members[found->second].push_back(&job);
  }
  std::vector<Scope> scopes;
  scopes.reserve(members.size());
  for (const std::vector<const OpenJob*>& together : members)
    scopes.emplace_back(together, sources, stamp);
  return scopes;
}

// Tries the write in a subtransaction. Returns true, having rolled it back, after a unique
// violation.
bool MeetsUniqueViolation(const std::function<void()>& write) {
  const auto is_unique_violation = [](const Error& error) {
    return error.sqlstate == sqlstate::kUniqueViolation;
  };
  return pg::TrySubtransaction(write, is_unique_violation).has_value();
}

class OrderedScopes {
 public:
  // The tables must exist before their foreign keys can be looked up, so this prepares them.
  OrderedScopes(const OpenJobs& jobs, source::Sources& sources, TimestampTz stamp)
      : sources_(sources), scopes_(SplitIntoScopes(jobs, sources, stamp)) {
    for (Scope& scope : scopes_) scope.Prepare();
    for (const Scope& scope : scopes_) tables_.push_back(pg::RequireRelation(scope.name()));
    for (const Oid table : tables_) references_.push_back(target::ReferencesTo(table));
    Order();
  }

  std::optional<int64> Apply() {
    const target::DeferredConstraints deferred({tables_.begin(), tables_.end()});
    Clear();
    for (const std::size_t index : order_) ReadAndWrite(index);
    RemoveAbsent({order_.begin(), order_.end()}, /*is_early=*/false);
    for (Scope& scope : scopes_) {
      for (std::size_t member = 0; member < scope.jobs().size(); ++member)
        scope.BuildIndexes(member);
    }
    // Before the guards, which would take the loss of a replaced table's rows for real.
    scopes_.front().leader().Phase("verifying", [&] { sources_.CheckSnapshots(); });
    std::vector<Objection> objections;
    for (const Scope& scope : scopes_) {
      if (const std::optional<Objection> objection = scope.CheckDeletes())
        objections.push_back(*objection);
    }
    RaiseObjections(objections, scopes_.size() > 1 || scopes_.front().jobs().size() > 1);
    for (const Scope& scope : scopes_) scope.VerifyCounts();
    for (const std::size_t index : order_) scopes_[index].Finish();
    scopes_.back().leader().Phase("finishing", [&] { deferred.CheckNow(); });
    return scopes_.front().ChunkRows();
  }

  void DeleteAll() {
    const target::DeferredConstraints deferred({tables_.begin(), tables_.end()});
    for (auto index = order_.rbegin(); index != order_.rend(); ++index) {
      Scope& scope = scopes_[*index];
      scope.leader().result.written.deleted = scope.DeleteAll(/*no_cascade=*/{});
      // Preparing may have created the table.
      for (std::size_t member = 0; member < scope.jobs().size(); ++member)
        scope.BuildIndexes(member);
    }
    deferred.CheckNow();
  }

 private:
  void ReadAndWrite(std::size_t index) {
    for (const std::size_t parent : parents_[index]) {
      // A job that reads another's target must not see rows that are about to go.
      if (Reads(index, parent) && scopes_[parent].HasAbsentPending()) MakeRoomIn(parent);
    }
    std::set<Oid> unwritten;
    for (auto later = order_.rbegin(); *later != index; ++later) unwritten.insert(tables_[*later]);
    unwritten.erase(tables_[index]);
    Scope& scope = scopes_[index];
    const bool is_referenced = std::any_of(
        tables_.begin(), tables_.end(), [&](Oid table) { return IsReferencedFrom(index, table); });
    for (std::size_t member = 0; member < scope.jobs().size(); ++member) {
      const auto write = [&](bool may_make_room) {
        scope.Write(member, {.is_one_statement = IsReferencedFrom(index, tables_[index]),
                             .may_make_room = may_make_room,
                             .unwritten = unwritten});
      };
      scope.Read(member);
      if (!is_referenced && scope.jobs().size() == 1) scope.RemoveAbsent(/*no_cascade=*/{});
      if (!scope.MayNeedRoom(member)) {
        write(/*may_make_room=*/false);
      } else if (MeetsUniqueViolation([&] { write(/*may_make_room=*/true); })) {
        is_referenced ? MakeRoomIn(index) : scope.RemoveAbsent(/*no_cascade=*/{});
        write(/*may_make_room=*/false);
      }
      scope.BuildIndexes(member);
    }
  }

  void MakeRoomIn(std::size_t index) {
    RemoveAbsent(core::WithDescendants(parents_, index), /*is_early=*/true);
  }

  [[nodiscard]] bool IsReferencedFrom(std::size_t index, Oid table) const {
    return std::any_of(references_[index].begin(), references_[index].end(),
                       [&](const Reference& reference) { return reference.from == table; });
  }

  [[nodiscard]] bool Reads(std::size_t index, std::size_t other) const {
    const std::vector<const OpenJob*>& jobs = scopes_[index].jobs();
    return std::any_of(jobs.begin(), jobs.end(), [&](const OpenJob* job) {
      return job->plan.source.relations.contains(tables_[other]);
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

  // An ON DELETE CASCADE is the user's wish, and may act, except on a table that a job of this run
  // keeps equal to its source. A removal that `is_early` comes before some writes, which may yet
  // move rows to a new parent. It must then not cascade into any table of the run.
  void RemoveAbsent(const std::set<std::size_t>& among, bool is_early) {
    std::set<std::size_t> protected_scopes;
    for (const std::size_t index : order_) {
      if (is_early || scopes_[index].delete_mode() != DeleteMode::kOff)
        protected_scopes.insert(index);
    }
    for (auto index = order_.rbegin(); index != order_.rend(); ++index) {
      if (!among.contains(*index)) continue;
      std::vector<Reference> no_cascade = references_[*index];
      std::erase_if(no_cascade, [&](const Reference& reference) {
        return !HasTable(protected_scopes, reference.from);
      });
      scopes_[*index].RemoveAbsent(no_cascade);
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

  // Deleting the rows of `reloaded` may cascade only into tables that are reloaded whole.
  void RefuseSideEffects(const std::set<std::size_t>& reloaded, std::set<std::size_t> whole) const {
    whole.insert(reloaded.begin(), reloaded.end());
    std::erase_if(
        whole, [&](std::size_t index) { return !scopes_[index].leader().plan.constants.empty(); });
    for (const std::size_t index : reloaded) {
      for (const Reference& reference : references_[index]) {
        if (!reference.changes_rows || HasTable(whole, reference.from)) continue;
        throw Error(sqlstate::kForeignKeyViolation,
                    scopes_[index].leader().job.definition.Label() + ": emptying " +
                        pg::DisplayName(scopes_[index].name()) + " would change " +
                        reference.from_name + " through its foreign key",
                    "Use mode mirror, or reload both tables in one atomic group.");
      }
    }
  }

  // A scope that rows outside the reload refer to cannot be empty for a moment. Its old rows go in
  // the statement that inserts the new ones.
  void Clear() {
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

    std::vector<core::QualifiedName> names;
    for (const std::size_t index : truncated) names.push_back(scopes_[index].name());
    if (!names.empty()) {
      scopes_[*truncated.begin()].leader().Phase("clearing", [&] { target::Truncate(names); });
    }
    for (auto index = order_.rbegin(); index != order_.rend(); ++index) {
      if (emptied.contains(*index) && !truncated.contains(*index))
        scopes_[*index].DeleteAll(references_[*index]);
    }
    for (const std::size_t index : reloaded) scopes_[index].ReplaceOnWrite();
  }

  source::Sources& sources_;
  std::vector<Scope> scopes_;
  std::vector<Oid> tables_;                         // for each scope
  std::vector<std::vector<Reference>> references_;  // the foreign keys that point at each
  core::Graph parents_;
  std::vector<std::size_t> order_;
};

}  // namespace

std::optional<int64> ApplyJobs(const OpenJobs& jobs, source::Sources& sources, TimestampTz stamp) {
  return OrderedScopes(jobs, sources, stamp).Apply();
}

void DeleteScopes(const OpenJobs& jobs, source::Sources& sources) {
  OrderedScopes(jobs, sources, GetCurrentTimestamp()).DeleteAll();
}

}  // namespace tablesync::run
