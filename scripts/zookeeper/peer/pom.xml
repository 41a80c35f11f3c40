<?xml version="1.0" encoding="UTF-8"?>
<!-- Only resolves the class path of Peer.java. -->
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <groupId>executor</groupId>
  <artifactId>elasticjob-peer</artifactId>
  <version>1</version>
  <dependencies>
    <dependency>
      <groupId>org.apache.shardingsphere.elasticjob</groupId>
      <artifactId>elasticjob-lite-core</artifactId>
      <version>3.0.4</version>
    </dependency>
    <dependency>
      <groupId>org.apache.shardingsphere.elasticjob</groupId>
      <artifactId>elasticjob-lite-lifecycle</artifactId>
      <version>3.0.4</version>
    </dependency>
  </dependencies>
</project>
