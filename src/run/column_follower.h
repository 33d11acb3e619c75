// The part of run/source_changes.h that is about columns.
#pragma once

#include "catalog/known_shape.h"
#include "catalog/schema_changes.h"
#include "source/reader.h"

namespace tablesync::run {

// `known` still has the columns as they were.
void FollowColumns(catalog::Definition& job, catalog::KnownShape& known,
                   const source::Reader& reader, const core::SeenTable& now);

// Unless the transaction is read-only, as that of sync_diff may be.
void LogChange(const catalog::Definition& job, const catalog::SchemaChange& change);
// For on_schema_change => 'fail'.
[[noreturn]] void RefuseChange(const std::string& what);

}  // namespace tablesync::run
