<?xml version="1.0" encoding="UTF-8"?>
<!-- Only names the libraries that XxlPeer.java needs; benches/xxl-job copies them. -->
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <groupId>benches</groupId>
  <artifactId>xxl-peer</artifactId>
  <version>0</version>
  <dependencies>
    <dependency>
      <groupId>com.xuxueli</groupId>
      <artifactId>xxl-job-core</artifactId>
      <version>2.5.0</version>
    </dependency>
  </dependencies>
</project>
