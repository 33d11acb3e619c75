// A definition may be applied again from a file that is older than the source's last migration. It
// then gets what the job has followed since.
#pragma once

#include "catalog/known_shape.h"
#include "source/reader.h"

namespace tablesync::define {

void CarryOver(const catalog::Definition& previous, const catalog::KnownShape& known,
               const source::Reader& reader, core::Options& options);

}  // namespace tablesync::define
