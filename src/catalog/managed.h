// The sources that sync_add_source made, and their foreign tables.
#pragma once

#include "catalog/access.h"
#include "source/drivers.h"

namespace tablesync::catalog {

std::optional<source::ServerNotes> FindSource(const std::string& name);
source::ServerNotes NotesOfServer(const std::string& name);  // empty for a hand-made server
void SaveSource(const std::string& name, const source::ServerNotes& notes);
void DeleteSource(const std::string& name);

bool IsManaged(const core::QualifiedName& table);
std::vector<source::TableEntry> ManagedTables(const std::string& source);
void SaveManagedTables(const std::string& source, const std::vector<source::TableEntry>& tables);

}  // namespace tablesync::catalog
