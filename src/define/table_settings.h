// sync_set_table: the options that all jobs of a target share.
#pragma once

#include "catalog/definitions.h"

namespace tablesync::define {

bool MayChangeAll(const catalog::Definitions& jobs);

void SetTable(const std::string& target, core::Options options);

}  // namespace tablesync::define
