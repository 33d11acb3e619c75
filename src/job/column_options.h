// The options that name the source's columns: the names that they give the target's, and how they
// follow a rename.
#pragma once

#include "core/job_spec.h"
#include "core/user_sql.h"
#include "source/shape.h"

namespace tablesync::job {

// For `rename` and `transform`: a JSON object of texts. Nothing for an option that is not given.
core::Options ParseColumnObject(const std::optional<std::string>& json, const std::string& option);
// Leaves the option out if the object is empty.
void SetColumnObject(core::Options& options, const std::string& option,
                     const core::Options& object);

// For a table or a column, cut to the length that a name can have.
std::string ApplyNaming(core::Naming naming, const std::string& name);

// The target's name for each of the source's columns, by `rename` or else `naming`.
core::Options TargetNames(const core::JobSpec& spec, const core::Names& source);

// The columns of `source` that a list or an object names.
core::Names ColumnsNamedIn(const core::Options& options, const std::string& option,
                           const core::Names& source);

struct ColumnRenames {
  core::Names before;       // all of the source's columns
  core::Options new_names;  // for some of them
  core::Dialect dialect;    // of the filter
  core::Quoting quoting;
};

void FollowRenames(const ColumnRenames& renames, core::Options& options);
std::string FollowRenames(const ColumnRenames& renames, const std::string& transform);

// Takes these names out of the options, except the key and the cursor.
void ForgetColumns(const core::Names& names, core::Options& options);

}  // namespace tablesync::job
