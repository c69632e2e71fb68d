find_package(OpenSSL 3 REQUIRED)
find_library(WSLAY_LIBRARY wslay REQUIRED)

braid_module(net
  SOURCES buffers.cpp certified_name.cpp endpoint.cpp event_loop.cpp http_connection.cpp listener.cpp origins.cpp
          pem.cpp proxy_handshake.cpp proxy_header.cpp reactor.cpp shard.cpp stream_transport.cpp timer_queue.cpp
          tls_context.cpp tls_handshake.cpp tls_stream.cpp
          websocket_frames.cpp websocket_stream.cpp websocket_upgrade.cpp
  USES braid::sdk Threads::Threads
  HIDES Boost::headers OpenSSL::SSL ${WSLAY_LIBRARY})

add_subdirectory(tests)
