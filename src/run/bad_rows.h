// The steps that on_bad_row => 'set_aside' adds to a job's. read/rejects.h has the overall design.
#pragma once

#include "run/job_steps.h"
#include "target/sieve.h"

namespace tablesync::run {

// For a reload, before the scope is cleared: its rows, since a bad row's older copy must stay. Null
// for a job that sets nothing aside, or has no key.
target::Rows CopyOldRows(const OpenJob& job);

// A sieve that adds to `rejects`. The arguments must outlive it.
target::Sieve SieveFor(const OpenJob& job, const target::Target& target, core::Rejects& rejects);

// Does the work of Write. If it fails, no reject has been added to the job's result.
target::Written WriteSettingAside(const OpenJob& job, JobChanges& changes, target::Writer writer,
                                  const WriteAs& how);

// Replaces the job's rows of sync_rejects, and warns of them. Returns how many there are.
int64 ListRejects(const OpenJob& job, const JobChanges& changes);

}  // namespace tablesync::run
