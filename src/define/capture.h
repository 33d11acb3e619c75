// The checks for capture => 'log' and for schedule => 'continuous', and what sync_sources shows.
#pragma once

#include "job/job.h"
#include "source/sources.h"

namespace tablesync::define {

// Fills in the notes' `captures`, `publication` and `slot`. What is not given stays as stored.
void ChooseCapture(const pg::Value& capture, const pg::Value& publication,
                   const std::optional<source::ServerNotes>& stored, const source::Driver& driver,
                   source::ServerNotes& notes);

// Fails with all that the source lacks.
void RequireLog(const source::Server& server, source::Sources& sources);

// For a source whose log will no longer be read at this address. If the source cannot be reached,
// a warning says what to drop there.
void GiveUpLog(const source::Server& server);

// Fails if the job is continuous, and the log cannot serve it.
void CheckContinuous(const job::Job& job, source::Sources& sources);
void RefuseContinuousJobs(const source::Server& server);

// Asks the source, as its owner, and waits for only a few seconds.
source::LogState InspectLog(const source::Server& server);

}  // namespace tablesync::define
