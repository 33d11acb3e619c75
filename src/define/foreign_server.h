// The foreign server and the user mapping that stand for a source.
#pragma once

#include "source/foreign_server.h"

namespace tablesync::define {

// One that sync_add_source made and the current role may change. It stays locked until commit.
source::Server RequireOwnSource(const std::string& name);

void InstallWrapper(const source::Driver& driver);

void CreateServer(const std::string& name, const std::string& wrapper,
                  const core::Options& options);
// Also moves it to its driver's wrapper, with its foreign tables and all that depends on them.
void AlterServer(const source::Server& server, const core::Options& options);

// For the current role, in place of any that it has.
void CreateMapping(const std::string& server, const core::Options& options);

}  // namespace tablesync::define
