braid_module(net_tests TEST_ONLY SOURCES client_socket.cpp USES braid::net)
braid_test(net SOURCES http_test.cpp loop_test.cpp origins_test.cpp proxy_test.cpp strangers_test.cpp tls_test.cpp
  transport_test.cpp websocket_test.cpp USES braid::net_tests OpenSSL::SSL)
