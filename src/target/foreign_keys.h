// The constraints that tie a run's targets to each other and to other tables.
#pragma once

#include "target/target.h"

namespace tablesync::target {

struct Reference {
  Oid from;  // for a partition, its partitioned table
  std::string from_name;
  std::string join;   // between the referring row `c` and the target `t`
  bool changes_rows;  // ON DELETE CASCADE, SET NULL or SET DEFAULT
};

// The foreign keys that point at a table or its partitions.
std::vector<Reference> ReferencesTo(Oid table);

// Fails if deleting the target's rows `t` that meet `doomed` would change other rows through
// `reference`. With `rows`, the condition is an EXISTS on them.
void RefuseCascade(const Reference& reference, const Target& target, const std::string& doomed,
                   const pg::RowStore* rows = nullptr);

// The same for the rows `t` that meet `condition` with one of `rows`, and are only deleted to be
// inserted again.
void RefuseCascadeOfReinsertion(const Target& target, const std::string& condition,
                                const pg::RowStore& rows);

// Checks the targets' deferred constraints, so that a violation fails the run and not the
// caller's COMMIT, and leaves them deferred as declared.
class DeferredConstraints {
 public:
  explicit DeferredConstraints(const std::set<Oid>& tables);

  // Only those that a table's own rows must meet, without foreign keys to the `excepted` tables.
  static DeferredConstraints OwnedBy(Oid table, const std::set<Oid>& excepted);

  void CheckNow() const;

 private:
  core::Names names_;
};

}  // namespace tablesync::target
