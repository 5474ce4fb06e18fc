<?xml version="1.0" encoding="UTF-8"?>
<!-- No shutdown port, and one connector, on loopback. -->
<Server port="-1">
  <Service name="Catalina">
    <Connector address="127.0.0.1" port="${bench.port}" maxKeepAliveRequests="-1"/>
    <Engine name="Catalina" defaultHost="localhost">
      <Host name="localhost" appBase="webapps" autoDeploy="false"/>
    </Engine>
  </Service>
</Server>
