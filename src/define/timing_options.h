// Checks the options that say when a job runs.
#pragma once

#include "core/options.h"

namespace tablesync::define {

// Checks schedule, decision, time_zone and each interval, and puts them in standard form.
void CheckTiming(core::Options& options);

}  // namespace tablesync::define
