// What a job remembers of its source and its target, so that it can tell what has changed. A row of
// tablesync.known_shape is written only when something has.
#pragma once

#include "catalog/definitions.h"
#include "core/column_changes.h"

namespace tablesync::catalog {

// A column that the job fills from its source.
struct StoredColumn {
  std::string source;     // the source's name for it now; empty once another column has that
  std::string name;       // the column map's
  std::string type;       // the one that the target's column was made for
  std::string transform;  // that its values went through

  bool operator==(const StoredColumn&) const = default;
};

// The target, as the job's last run left it. All names are the column map's.
struct StoredShape {
  [[nodiscard]] const StoredColumn* Named(const std::string& name) const;
  [[nodiscard]] const StoredColumn* From(const std::string& source) const;
  void Rename(const core::Options& renames);  // from old names to new ones
  bool operator==(const StoredShape&) const = default;

  bool has_run = false;  // until then, `columns` are those of a table that was there before
  std::vector<StoredColumn> columns;
  std::string synced_at;
  core::Names key, former_key;
  core::Names retired;  // columns that the job no longer fills
  core::Names indexes;  // the source's, each as a list of columns
};

struct KnownShape {
  bool operator==(const KnownShape&) const = default;

  core::SeenTable seen;
  core::Options renamed;  // the name that a column has now, by each of its earlier ones
  core::Names gone;       // dropped columns, which the options may go on naming
  bool had_key = false;   // the source has enforced the key that the job detected
  StoredShape stored;
};

// `definition`, if given, gets the job's stored options. They follow renames, and so are read at
// the same moment as the names that they go with.
KnownShape LoadKnownShape(const std::string& job, Definition* definition = nullptr);
void SaveKnownShape(const std::string& job, const KnownShape& shape);

// What runs have made of a target. Its jobs share this, and it outlasts them.
struct KnownTarget {
  void Rename(const core::Options& renames);  // from old names to new ones

  core::Names raw_columns;         // those that have been filled without a transform
  std::optional<core::Names> key;  // that a run gave the table; nothing if no run made the table
  // Each plain index's name, by its list of columns. An entry stays if the user drops the index.
  core::Options plain;
};

KnownTarget LoadKnownTarget(const std::string& target);
void SaveKnownTarget(const std::string& target, const KnownTarget& known);

}  // namespace tablesync::catalog
