// Checks what a user typed for start_value, lookback or a watermark, and puts it in standard form.
#pragma once

#include "job/plan.h"

namespace tablesync::define {

// The job's lookback, checked and in standard form. Nothing for a cursor that can have none.
pg::Value EffectiveLookback(const job::Plan& plan);

// A value as a user typed it, checked and as the cursor's type prints it.
std::string CursorValue(pg::Type type, const std::string& typed, const std::string& argument);

}  // namespace tablesync::define
