// Works out how an existing target must change to fit a job's column map. It changes nothing
// itself: target/schema.h carries the result out, and sync_diff reads the table as if that had been
// done.
//
// The map says what the job wants now, and the Past what it wanted at its last run. So a column
// with a new name is renamed and not added. And a column of another type than the map's follows
// only if the source's type has changed; otherwise someone has chosen that type.
#pragma once

#include "catalog/known_shape.h"
#include "job/past.h"
#include "target/target.h"

namespace tablesync::target {

using job::Past;

struct Evolution {
  [[nodiscard]] bool AltersTable() const { return !table_renames.empty() || !actions.empty(); }
  [[nodiscard]] std::string Describe() const;  // as the actions of an ALTER TABLE

  core::Options renames;        // of the map's columns, from old names to new ones
  core::Options table_renames;  // those that the table has yet to make, in its own spelling
  core::Names actions;          // for an ALTER TABLE after them
  core::Options transformed;    // SQL that gives stored rows a new transform's value, by column
  bool transforms_in_actions = false;  // for all rows of the table; otherwise it takes an UPDATE

  // These two have the map's names.
  core::Names added;      // new columns, for which all stored rows need values
  core::Names to_fill;    // old ones, for which the job's own rows need new values
  core::Options put_off;  // why a column does not get its type yet

  pg::Table table;       // as it will be
  core::Options values;  // SQL over the renamed table, for each column whose values will be others
};

// Refuses what cannot be done, or what on_schema_change forbids.
Evolution PlanEvolution(const Plan& plan, const pg::Table& table, const Past& past);

// The target as a run would prepare it, for reading only.
Target TargetAsIfPrepared(const Plan& plan, const Past& past);

// For an error from applying a transform to stored rows, whose message could quote a raw value.
core::Error WithoutStoredValue(const core::Error& error, const Plan& plan);

}  // namespace tablesync::target
