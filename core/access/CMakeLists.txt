braid_module(access SOURCES realm.cpp USES braid::sdk)
