// Makes a job follow what has happened to its source's columns and key since it last looked. This
// changes the job's options and its checkpoints; run/prepare.h then changes the table.
//
// Say that a job has except_columns => 'ssn', and the source renames `ssn` to `tax_id` and makes
// `total` a bigint. The option becomes 'tax_id', and the checkpoint forgets `total`, so that the
// run fills it again even under a cursor.
#pragma once

#include "catalog/known_shape.h"
#include "source/reader.h"

namespace tablesync::run {

// Updates `job` and `known`, which the caller saves. Fails if on_schema_change forbids a change.
void FollowSource(catalog::Definition& job, catalog::KnownShape& known,
                  const source::Reader& reader);

}  // namespace tablesync::run
