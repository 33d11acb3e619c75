// What a job makes of its past: of the columns and the key that it saw, and of those that it
// stored.
//
// catalog/known_shape.h stores that, for each job and for each target. The functions here only read
// it. They give a plan its Hindsight, and a target's evolution its Past.
#pragma once

#include "catalog/known_shape.h"
#include "core/user_sql.h"
#include "job/plan.h"

namespace tablesync::job {

struct Past {
  catalog::StoredShape shape;
  bool is_shared = false;         // other jobs fill the table too
  bool shares_transforms = true;  // with the same transforms
};

Past PastOf(const catalog::Definition& job, const Plan& plan, const catalog::KnownShape& known);

// `source` has the names of the source's columns.
Hindsight HindsightOf(const catalog::Definition& job, const catalog::KnownShape& known,
                      const core::Names& source);

// Whether the user has left it to the job to take its key from the source.
bool DetectsKey(const catalog::Definition& job);
// The next value of KnownShape::had_key.
bool HasHadKey(const catalog::Definition& job, const Plan& plan, const catalog::KnownShape& known);

// A table that is there before the job's first run may have the source's names, which `naming` or
// `rename` are then to change. Its values count as raw only if this very job has loaded them so.
void AssumeStoredColumns(const Plan& plan, const std::optional<catalog::Definition>& previous,
                         catalog::StoredShape& stored);

// For a job that is defined again, by a script that may be older than the source's renames. Gives
// `options` today's names, and keeps private columns private. `dialect` and `quoting` are the
// filter's.
void CarryOver(const catalog::Definition& previous, const catalog::KnownShape& known,
               core::Dialect dialect, core::Quoting quoting, core::Options& options);

}  // namespace tablesync::job
