<?xml version="1.0" encoding="UTF-8"?>
<!-- What the test stack runs. Each profile is fetched into a folder of its own, so that no part sees another's jars. -->
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <groupId>dev.pawl</groupId>
  <artifactId>pawl-test-parts</artifactId>
  <version>0</version>
  <packaging>pom</packaging>

  <properties>
    <debezium.version>3.7.1.Final</debezium.version>
    <includeScope>runtime</includeScope>
  </properties>

  <build>
    <defaultGoal>org.apache.maven.plugins:maven-dependency-plugin:3.8.1:copy-dependencies</defaultGoal>
  </build>

  <profiles>
    <profile>
      <id>kafka</id>
      <dependencies>
        <dependency><groupId>org.apache.kafka</groupId><artifactId>kafka_2.13</artifactId><version>4.4.0</version></dependency>
        <dependency><groupId>org.apache.kafka</groupId><artifactId>connect-runtime</artifactId><version>4.4.0</version></dependency>
        <dependency><groupId>org.apache.kafka</groupId><artifactId>kafka-tools</artifactId><version>4.4.0</version></dependency>
        <dependency><groupId>org.slf4j</groupId><artifactId>slf4j-api</artifactId><version>2.0.17</version></dependency>
        <dependency><groupId>org.slf4j</groupId><artifactId>slf4j-simple</artifactId><version>2.0.17</version></dependency>
      </dependencies>
    </profile>
    <profile>
      <id>kafka-3.9</id>
      <dependencies>
        <dependency><groupId>org.apache.kafka</groupId><artifactId>connect-runtime</artifactId><version>3.9.1</version></dependency>
      </dependencies>
    </profile>
    <profile>
      <id>debezium-postgres</id>
      <dependencies>
        <dependency><groupId>io.debezium</groupId><artifactId>debezium-connector-postgres</artifactId><version>${debezium.version}</version></dependency>
      </dependencies>
    </profile>
    <profile>
      <id>debezium-mysql</id>
      <dependencies>
        <dependency><groupId>io.debezium</groupId><artifactId>debezium-connector-mysql</artifactId><version>${debezium.version}</version></dependency>
      </dependencies>
    </profile>
    <profile>
      <id>debezium-jdbc</id>
      <properties><excludeGroupIds>com.fasterxml.jackson</excludeGroupIds></properties>
      <dependencies>
        <dependency>
          <groupId>io.debezium</groupId><artifactId>debezium-connector-jdbc</artifactId><version>3.6.0.Final</version>
          <exclusions><exclusion><groupId>org.hibernate</groupId><artifactId>hibernate-agroal</artifactId></exclusion></exclusions>
        </dependency>
        <dependency><groupId>org.hibernate.orm</groupId><artifactId>hibernate-agroal</artifactId><version>7.2.19.Final</version></dependency>
        <dependency><groupId>org.hibernate.orm</groupId><artifactId>hibernate-core</artifactId><version>7.2.19.Final</version></dependency>
      </dependencies>
    </profile>
  </profiles>
</project>
