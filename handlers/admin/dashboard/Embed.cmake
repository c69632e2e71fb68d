# cmake -DOUTPUT=FILE.cpp -DFILES=LIST -P Embed.cmake writes the definition of dashboard_files().
set(entries "")
foreach(name IN LISTS FILES)
  file(SHA256 ${name} digest)
  string(SUBSTRING ${digest} 0 20 digest)
  file(READ ${name} bytes HEX)
  string(REGEX REPLACE "(..)" "\\\\x\\1" bytes "${bytes}")
  string(APPEND entries "    DashboardFile{\"${name}\", \"${digest}\", \"${bytes}\"},\n")
endforeach()

file(WRITE ${OUTPUT} "#include \"admin/dashboard/files.h\"

namespace braid::admin {

constexpr DashboardFile kFiles[] = {
${entries}};

std::span<const DashboardFile> dashboard_files() { return kFiles; }

}  // namespace braid::admin
")
