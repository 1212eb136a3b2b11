<?xml version="1.0" encoding="utf-8"?>
<annotations>
  <version>1.1</version>
  <meta>
    <task>
      <id>4</id>
      <mode>annotation</mode>
    </task>
  </meta>
  <image id="0" name="trap/a.jpg" width="640" height="480">
    <box label="fox" source="manual" occluded="0" xtl="1.0" ytl="2.0" xbr="30.0" ybr="40.0"/>
    <tag label="night" source="manual"/>
  </image>
  <image id="1" name="trap/b.jpg" width="640" height="480">
    <tag label="deer" source="manual">
      <attribute name="sex">female</attribute>
    </tag>
  </image>
  <image id="2" name="trap/c.jpg" width="640" height="480"/>
</annotations>
