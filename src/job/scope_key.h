// Tells which jobs fill the same rows: those with one target and equal constants.
#pragma once

#include "catalog/definitions.h"

namespace tablesync::job {

// Constants are compared as the target's columns compare them, since that decides which rows a job
// finds. So 1.0 equals 1.00 in a numeric column, and 'EU' equals 'eu' in a citext one.
class ScopeKey {
 public:
  explicit ScopeKey(const catalog::Definition& job);

  bool operator==(const ScopeKey& other) const { return Compare(other) == 0; }
  bool operator<(const ScopeKey& other) const { return Compare(other) < 0; }

 private:
  struct Value {
    pg::Type type;
    Oid collation;
    Datum datum;
  };

  [[nodiscard]] int Compare(const ScopeKey& other) const;

  std::string target_;
  std::vector<Value> values_;
};

// The other jobs that fill the same rows as `job`.
catalog::Definitions JobsSharingRows(const catalog::Definition& job);

bool AgreeIn(const catalog::Definition& left, const catalog::Definition& right,
             std::initializer_list<const char*> options);
// Whether two jobs have the same source, query and filter.
bool ReadSameRows(const catalog::Definition& left, const catalog::Definition& right);

}  // namespace tablesync::job
