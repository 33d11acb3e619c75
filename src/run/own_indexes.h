// Keeps the indexes that runs have made in step with a job's key, and with the source's indexes.
#pragma once

#include "catalog/known_shape.h"
#include "run/open_job.h"
#include "target/target.h"

namespace tablesync::run {

// By the column map's names.
core::Names KeyOf(const job::Plan& plan);

// If the key is new, this drops the former one's index and returns true. BuildNewKey then comes
// once the rows are written.
bool ReleaseOldKey(const OpenJob& job, const target::Target& target, bool is_shared,
                   catalog::StoredShape& stored);
void BuildNewKey(const OpenJob& job, const target::Target& target);

// For indexes => 'all': each as a list of the map's columns.
core::Names WantedIndexes(const OpenJob& job);

// Before the rows are written, which may now be too long for an index that the source has dropped.
void DropOldIndexes(const OpenJob& job, const target::Target& target, const core::Names& wanted);
// Likewise for those whose columns the source has widened. True if CreateNewIndexes must replace
// any.
bool DropOutgrownIndexes(const OpenJob& job, const target::Target& target);
// An index stays listed when the user drops it, and so is not made again.
void CreateNewIndexes(const OpenJob& job, const target::Target& target, const core::Names& wanted);

}  // namespace tablesync::run
