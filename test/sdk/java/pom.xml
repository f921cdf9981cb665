<!-- Only fetches the SDK: `mvn dependency:copy-dependencies` puts it in target/agent.jar. -->
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <groupId>fornax</groupId>
  <artifactId>sdk</artifactId>
  <version>1</version>
  <dependencies>
    <dependency>
      <groupId>io.pyroscope</groupId>
      <artifactId>agent</artifactId>
      <version>2.9.2</version>
    </dependency>
  </dependencies>
  <build>
    <plugins>
      <plugin>
        <artifactId>maven-dependency-plugin</artifactId>
        <version>2.8</version>
        <configuration>
          <outputDirectory>target</outputDirectory>
          <stripVersion>true</stripVersion>
          <excludeTransitive>true</excludeTransitive>
        </configuration>
      </plugin>
    </plugins>
  </build>
</project>
